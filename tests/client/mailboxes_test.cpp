#include "client/mailboxes.hpp"

#include "frames.hpp"

namespace plait::client {
namespace {

struct PulledMailboxes : ScriptedSession {
  Inbox& open() {
    opened.emplace_back(new Mailbox{"t", nullptr, {}, mailboxes.make_inbox(false)});
    mailboxes.open(opened.back(), {"t"});
    return opened.back()->inbox;
  }

  /// A frame of two messages, which together have a little over 1 MiB.
  void arrive(SubscriptionId id = first_id) {
    feed(deliver(++serial, {id}, {Bytes(MiB, 'x'), "y"}, sequence += 2));
    for (Delivered& delivered : events<Delivered>()) mailboxes.handle(std::move(delivered), now);
  }

  void finish_one(Inbox& inbox) { inbox.finish(inbox.pop().weight, now); }

  std::uint64_t sequence = 0;
  ClientOptions options;
  Callbacks callbacks{options};
  Mailboxes mailboxes{session, callbacks};
  std::vector<MailboxPtr> opened;
  std::uint64_t serial = 0;
};

}  // namespace

TEST_CASE_FIXTURE(PulledMailboxes, "a frame is consumed when it has been pulled") {
  Inbox& inbox = open();
  arrive();
  arrive();
  mailboxes.advance(now += 1min);
  CHECK(consumed() == 0);
  finish_one(inbox);
  CHECK(consumed() == 1);
  mailboxes.end(opened[0]);
  CHECK(consumed() == 2);
}

TEST_CASE_FIXTURE(PulledMailboxes, "one that is pulled slowly keeps holding the broker back") {
  Inbox& inbox = open();
  open();
  for (int i = 0; i < 4; ++i) arrive();
  for (std::uint64_t finished = 1; finished < 4; ++finished) {
    mailboxes.advance(now += 900ms);
    finish_one(inbox);
    CHECK(consumed() == finished);
  }
}

TEST_CASE_FIXTURE(PulledMailboxes,
                  "one that is not pulled lets go, holds again, and at last gets a counted gap") {
  Inbox& inbox = open();
  open();
  arrive();
  REQUIRE(mailboxes.next_deadline() == now + pull_timeout);
  mailboxes.advance(now += pull_timeout);
  CHECK(consumed() == 1);
  while (serial < 17) arrive();
  CHECK(consumed() == 16);
  mailboxes.advance(now += 25s);
  CHECK(consumed() == 0);
  mailboxes.advance(now += 1s);
  while (serial < 20) arrive();
  CHECK(consumed() == 20);

  finish_one(inbox);
  arrive();
  CHECK(consumed() == 0);
  // Progress on the backlog counts as progress.
  finish_one(inbox);
  CHECK(consumed() == 21);

  for (int i = 2; i < 17; ++i) finish_one(inbox);
  CHECK(to_string(std::get<Gap>(inbox.pop().content)) ==
        "up to 6 messages lost: the subscriber did not keep up");
  finish_one(inbox);
  CHECK(inbox.empty());
}

TEST_CASE_FIXTURE(PulledMailboxes, "backlogs have a limit together") {
  for (int i = 0; i < 8; ++i) open().stall(now);
  for (int round = 0; round < 10; ++round, now += session.stuck_after()) {
    for (const MailboxPtr& mailbox : opened) arrive(mailbox->id);
  }
  std::size_t kept = 0;
  for (const MailboxPtr& mailbox : opened) {
    while (!mailbox->inbox.empty()) kept += mailbox->inbox.pop().weight / MiB;
  }
  CHECK(kept == max_total_backlog / MiB);
}

TEST_CASE_FIXTURE(PulledMailboxes, "fresh credit from session after session does not pile up") {
  Inbox& inbox = open();
  for (int sessions = 0; sessions < 12; ++sessions) {
    for (serial = 0; serial < 4;) arrive();
    connect(welcome());
    mailboxes.handle_session_lost();
  }
  std::size_t kept = 0;
  while (!inbox.empty()) kept += inbox.pop().weight / MiB;
  CHECK(kept == 2 * max_backlog / MiB);
}

TEST_CASE_FIXTURE(PulledMailboxes, "waiting gaps have a limit, and none goes uncounted") {
  Inbox& inbox = open();
  for (int i = 0; i < 5000; ++i) inbox.push(Gap{.count = 1, .origin = i % 2 == 0 ? "a" : "b"});
  std::size_t gaps = 0;
  std::uint64_t lost = 0;
  for (; !inbox.empty(); ++gaps) lost += std::get<Gap>(inbox.pop().content).count;
  CHECK(gaps == max_waiting_notices);
  CHECK(lost == 5000);
}

}  // namespace plait::client
