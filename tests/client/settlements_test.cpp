// What a session says of its jobs, and when, in virtual time.
#include "client/mailboxes.hpp"
#include "jobs.hpp"

namespace plait::client {
namespace {

struct MemberSession : ScriptedSession {
  MemberSession() {
    session.subscribe({.pattern = "t", .group = "g", .from = "earliest", .settles = true});
    first_subscribe = frames_in<wire::SubscribeT>(output()).at(0);
  }

  std::vector<Message> receive(const Bytes& frames) {
    feed(frames);
    std::vector<Message> messages;
    for (const Delivered& delivered : events<Delivered>()) {
      for (MessageCursor cursor = delivered.messages(); !cursor.done();)
        messages.push_back(cursor.next());
      session.consume(delivered.receipt);
    }
    return messages;
  }

  Lines said() {
    session.advance(now += 5ms);
    return said_of_jobs(output());
  }

  wire::SubscribeT first_subscribe;
};

struct MemberMailbox : ScriptedSession {
  MemberMailbox() {
    mailboxes.open(mailbox, {.pattern = "t", .group = "g", .settles = true});
    output();
  }

  void arrive(const Bytes& frames) {
    feed(frames);
    for (Delivered& delivered : events<Delivered>()) mailboxes.handle(std::move(delivered), now);
  }
  void take() { mailbox->hand_over(*mailbox->inbox.front().fresh_messages()); }
  Bytes output_after(Duration time) {
    session.advance(now += time);
    mailboxes.advance(now);
    return output();
  }

  ClientOptions options;
  Callbacks callbacks{options};
  Mailboxes mailboxes{session, callbacks};
  MailboxPtr mailbox{new Mailbox{"t", nullptr, {}, mailboxes.make_inbox(true)}};
};

}  // namespace

TEST_CASE_FIXTURE(MemberSession, "a member names its start only until it is confirmed") {
  CHECK(first_subscribe.settles);
  CHECK(first_subscribe.from == "earliest");
  connect(welcome(false, 8));
  CHECK(frames_in<wire::SubscribeT>(output()).at(0).from == "earliest");
  feed(protocol::encode_frame(wire::SubscribedT{.id = first_id, .durable = true}) + jobs(1, 10, 1));
  connect(welcome(false, 9));
  CHECK(frames_in<wire::SubscribeT>(output()).at(0).from == "");
  CHECK(events<Missed>().empty());
}

TEST_CASE_FIXTURE(MemberSession, "jobs come in any order and again, and none is a repeat") {
  const auto got = receive(jobs(1, 20, 1) + jobs(2, 10, 1) + jobs(3, 20, 1, 2));
  REQUIRE(got.size() == 3);
  CHECK(got[1].payload() == "10");
  CHECK(got[1].tries() == 1);
  CHECK(got[2].tries() == 2);
  CHECK(said().empty());
}

TEST_CASE_FIXTURE(MemberSession, "verdicts go out in runs, and a job's first one counts") {
  const auto got = receive(jobs(1, 10, 8));
  for (const int i : {2, 0, 1, 7}) session.settle(got[i], {});
  for (const int i : {0, 3, 4}) session.settle(got[i], {wire::Verdict::refused, "no"});
  session.settle(got[3], {});
  for (const int i : {1, 5}) session.settle(got[i], {wire::Verdict::extended, "", 1500us});
  CHECK(said() == Lines{"done 10+3 17+1", "refused 13+2: no", "extended 15+1: 2 ms"});
  session.settle(got[5], {wire::Verdict::refused, "x" + std::string(1022, 'y') + "éé"});
  CHECK(frames_in<wire::SettleT>(output()).at(0).reason.size() == 1023);
}

TEST_CASE_FIXTURE(MemberSession, "a burst of verdicts is gathered, until no job is left") {
  const auto got = receive(jobs(1, 0, 100));
  std::size_t frames = 0;
  for (int i = 0; i < 99; ++i) {
    session.settle(got[i], {});
    frames += said_of_jobs(output()).size();
  }
  CHECK(frames == 2);
  CHECK(session.next_deadline() == now + 1ms);
  session.settle(got[99], {});
  CHECK(said_of_jobs(output()) == Lines{"done 2+98"});
}

TEST_CASE_FIXTURE(MemberSession, "a demand goes once for each count, if a job is unsettled") {
  session.demand(first_id);
  session.settle(receive(jobs(1, 10, 1)).at(0), {});
  session.demand(first_id);
  CHECK(said() == Lines{"done 10+1"});
  const auto held = receive(jobs(2, 11, 2));
  session.demand(first_id);
  CHECK(said() == Lines{"demand 3"});
  session.demand(first_id);
  CHECK(said().empty());
}

TEST_CASE_FIXTURE(MemberSession, "a resumed session says again what may have been lost") {
  const auto got = receive(jobs(1, 10, 3));
  session.settle(got[0], {});
  for (const int i : {1, 2}) session.settle(got[i], {wire::Verdict::refused, "no"});
  output();
  // The second refusal has arrived, and must not cost the job its next try too.
  const auto again = receive(jobs(2, 12, 1, 2));
  session.demand(first_id);
  output();
  connect(welcome(true));
  CHECK(said() == Lines{"done 10+1", "refused 11+1: no", "demand 4"});
}

TEST_CASE_FIXTURE(MemberSession, "a new session hears nothing of the last one's jobs") {
  const auto old = receive(jobs(1, 10, 2));
  session.settle(old[0], {});
  connect(welcome(false, 8));
  session.settle(old[1], {});
  CHECK(session.verdicts_output() == session.verdicts_given());
  const auto fresh = receive(jobs(1, 10, 1, 2));
  session.demand(first_id);
  CHECK(said() == Lines{"demand 1"});
}

TEST_CASE_FIXTURE(MemberSession, "members that share a frame settle their own jobs") {
  session.subscribe({.pattern = "t", .group = "h", .settles = true});
  const auto got = receive(jobs(1, 10, 1, 1, {first_id, second_id}));
  for (const Message& job : got) session.settle(job, {});
  const auto settles = frames_in<wire::SettleT>(output());
  REQUIRE(settles.size() == 2);
  CHECK(settles[1].subscription == second_id);
}

TEST_CASE_FIXTURE(MemberSession, "a client is not handed over before its jobs are settled") {
  feed(subscribed(first_id));
  const auto got = receive(jobs(1, 10, 1));
  wire::InviteT invite{.broker = "b", .address = "127.0.0.1:1"};
  feed(protocol::encode_frame(invite));
  Scout& scout = *session.scout();
  Bytes asked;
  scout.poll_output(asked);
  scout.handle_bytes(welcome(false, 8, "b") + subscribed(first_id) +
                     protocol::encode_frame(wire::TransferT{.step = wire::Step::ready}));
  REQUIRE(scout.ready());
  session.advance(now);
  CHECK(frames_in<wire::TransferT>(output()).empty());
  session.settle(got[0], {});
  session.advance(now);
  const Bytes first = output();
  CHECK(said_of_jobs(first) == Lines{"done 10+1"});
  CHECK(frames_in<wire::TransferT>(first).empty());
  session.advance(now);
  CHECK(frames_in<wire::TransferT>(output()).at(0).step == wire::Step::leave);
}

TEST_CASE_FIXTURE(MemberMailbox, "jobs that nobody takes go back with their credit") {
  arrive(jobs(1, 10, 3));
  take();
  CHECK(said_of_jobs(output_after(250ms)).empty());
  CHECK(said_of_jobs(output_after(900ms)).empty());
  const Bytes out = output_after(100ms);
  CHECK(said_of_jobs(out) == Lines{"returned 11+2"});
  CHECK(frames_in<wire::ConsumedT>(out).at(0).serial == 1);
  CHECK(mailboxes.ready(*mailbox));
}

TEST_CASE_FIXTURE(MemberMailbox, "jobs that are taken too slowly go back too") {
  arrive(jobs(1, 10, 100));
  for (int i = 0; i < 5; ++i) {
    take();
    CHECK(said_of_jobs(output_after(500ms)).empty());
  }
  CHECK(said_of_jobs(output_after(500ms)) == Lines{"returned 15+95"});
}

TEST_CASE_FIXTURE(MemberMailbox, "a lost session's jobs are dropped, and its other messages kept") {
  arrive(jobs(1, 10, 3) + deliver(2, {first_id}, {"plain"}));
  connect(welcome(false, 8));
  mailboxes.handle_session_lost();
  mailboxes.drop_lost_jobs();
  REQUIRE(mailbox->inbox.size() == 1);
  CHECK(mailbox->inbox.front().fresh_messages()->next().payload() == "plain");
}

}  // namespace plait::client
