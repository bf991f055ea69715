// How an application's handlers, pulls and departures settle its jobs.
#include "jobs.hpp"

#include <future>

namespace plait::client {
namespace {

struct Worker : ScriptedClient {
  /// The next Settle, Demand or Unsubscribe, or "closed".
  std::string said() {
    while (true) {
      Bytes frame = broker->receive(protocol::frame_prefix_size);
      if (frame.empty()) return "closed";
      frame += broker->receive(protocol::size_of_frame(frame) - frame.size());
      if (const Lines lines = said_of_jobs(frame); !lines.empty()) return lines[0];
    }
  }

  Subscription join(const Bytes& frames, MessageHandler handler = {}, bool manual_ack = false) {
    Subscription member =
        client->subscribe("t", std::move(handler), {.group = "g", .manual_ack = manual_ack});
    expect<wire::SubscribeT>();
    broker->send(frames);
    return member;
  }

  static Message take(Subscription& member) { return member.next(lab::default_timeout).value(); }
};

bool readable(Subscription& subscription, Duration within = 0s) {
  pollfd wanted{subscription.descriptor(), POLLIN};
  return ::poll(&wanted, 1, static_cast<int>(within / 1ms)) > 0;
}

}  // namespace

TEST_CASE_FIXTURE(Worker, "a handler's return acknowledges, and its exception refuses") {
  const Subscription member = join(jobs(1, 10, 1), [](const Message& job) {
    if (job.payload() == "11") throw std::runtime_error("bad job");
    if (job.payload() == "12") job.refuse("not now");
  });
  CHECK(said() == "done 10+1");
  broker->send(jobs(2, 11, 1));
  CHECK(said() == "refused 11+1: bad job");
  broker->send(jobs(3, 12, 1));
  CHECK(said() == "refused 12+1: not now");
  client->close();
  CHECK(said() == "unsubscribe 4/0");
}

TEST_CASE_FIXTURE(Worker, "an idle handler that acknowledges by hand asks for more") {
  std::promise<Message> kept;
  const Subscription member =
      join(jobs(1, 10, 1), [&](const Message& job) { kept.set_value(job); }, true);
  CHECK(said() == "demand 1");
  const Message job = kept.get_future().get();
  CHECK_THROWS_AS(job.extend(-1s), BadInput);
  job.extend(forever);
  CHECK(said() == "extended 10+1: 4294967295 ms");
  job.ack();
  CHECK(client->flush(lab::default_timeout));
  CHECK(broker->has_input(lab::default_timeout));
  CHECK(said() == "done 10+1");
}

TEST_CASE_FIXTURE(Worker, "a pulled job is acknowledged when its thread moves on") {
  Subscription member = join(jobs(1, 10, 3));
  take(member);
  take(member);
  CHECK(said() == "done 10+1");
  SUBCASE("by unsubscribing") {
    member.unsubscribe();
  }
  SUBCASE("by dropping the subscription") {
    member = {};
  }
  SUBCASE("by closing") {
    client->close(0s);
  }
  CHECK(said() == "done 11+1");
  CHECK(said() == "unsubscribe 1/2");
}

TEST_CASE_FIXTURE(Worker, "another thread's calls leave a pulled job to its own") {
  Subscription member = join(jobs(1, 10, 1));
  take(member);
  std::thread([&] {
    CHECK_FALSE(member.next(0s));
    CHECK(said() == "demand 1");
    member.unsubscribe();
  }).join();
  CHECK(said() == "unsubscribe 2/0");
  CHECK_FALSE(member.next());
  CHECK(said() == "done 10+1");
}

TEST_CASE_FIXTURE(Worker, "closing acknowledges the last job of a thread that has ended") {
  Subscription member = join(jobs(1, 10, 1));
  std::thread([&] { take(member); }).join();
  client->close(0s);
  CHECK(said() == "done 10+1");
}

TEST_CASE_FIXTURE(Worker, "an exception that ends a worker refuses its job") {
  Subscription member = join(jobs(1, 10, 1));
  const auto fail_owning = [&](auto& owned) {
    take(member);
    const auto dies = std::move(owned);
    throw std::runtime_error("crash");
  };
  SUBCASE("with its subscription") {
    CHECK_THROWS(fail_owning(member));
  }
  SUBCASE("with its client") {
    CHECK_THROWS(fail_owning(*client));
  }
  CHECK(said() == "refused 10+1: an exception ended its worker");
}

TEST_CASE_FIXTURE(Worker, "a job may be settled after unsubscribing, and outlive its client") {
  Subscription member = join(jobs(1, 10, 2), {}, true);
  const Message first = take(member);
  const Message second = take(member);
  member = {};
  CHECK(said() == "unsubscribe 2/0");
  first.ack();
  CHECK(said() == "done 10+1");
  client.reset();
  second.ack();
  CHECK(second.payload() == "11");
  CHECK(said() == "closed");
}

TEST_CASE_FIXTURE(Worker, "closing does not lose the verdict of a running handler") {
  SUBCASE("from another thread") {
    std::promise<void> release;
    const Subscription member = join(jobs(1, 10, 2), [&](const Message& job) {
      journal.add(job.payload());
      release.get_future().wait_for(lab::default_timeout);
    });
    REQUIRE(journal.wait_for(1).size() == 1);
    auto closed = std::async(std::launch::async, [&] { client->close(0s); });
    CHECK(said() == "unsubscribe 1/1");
    release.set_value();
    CHECK(said() == "done 10+1");
    closed.get();
  }
  SUBCASE("from the handler") {
    const Subscription member = join(jobs(1, 10, 2), [&](const Message&) { client->close(); });
    CHECK(said() == "done 10+1");
    CHECK(said() == "unsubscribe 1/1");
  }
}

TEST_CASE_FIXTURE(Worker, "a busy handler gives the other jobs back, and then asks for more") {
  std::promise<void> release;
  const Subscription member = join(jobs(1, 10, 3), [&](const Message& job) {
    journal.add(job.payload());
    release.get_future().wait_for(lab::default_timeout);
  });
  CHECK(said() == "returned 11+2");
  release.set_value();
  CHECK(said() == "done 10+1");
  CHECK(said() == "demand 3");
  CHECK(journal.lines() == Lines{"10"});
}

TEST_CASE_FIXTURE(Worker, "the descriptor calls an event loop back for what jobs need") {
  Subscription member = join(jobs(1, 10, 1));
  CHECK(said() == "returned 10+1");
  CHECK(readable(member));
  CHECK_FALSE(member.next(0s));
  CHECK(said() == "demand 1");
  CHECK_FALSE(readable(member));

  broker->send(jobs(2, 10, 1));
  REQUIRE(readable(member, lab::default_timeout));
  CHECK(member.next(0s));
  CHECK(readable(member));
  CHECK_FALSE(member.next(0s));
  CHECK(said() == "done 10+1");
  CHECK_FALSE(readable(member));
}

TEST_CASE_FIXTURE(Worker, "the descriptor is readable while there is something to pull") {
  Subscription plain = client->subscribe("t", {.on_gap = [&](const Gap&) { journal.add("gap"); }});
  CHECK_FALSE(readable(plain));
  broker->send(deliver(1, {first_id}, {"a", "b"}));
  REQUIRE(readable(plain, lab::default_timeout));
  const Message message = take(plain);
  CHECK(message.tries() == 0);
  message.refuse();
  CHECK(readable(plain));
  take(plain);
  CHECK_FALSE(readable(plain));

  broker->send(gap(2, first_id, 1));
  REQUIRE(readable(plain, lab::default_timeout));
  CHECK_FALSE(plain.next(0s));
  CHECK(journal.lines() == Lines{"gap"});
  CHECK_FALSE(readable(plain));
  CHECK_THROWS_AS(std::ignore = client->subscribe("u", note_payload()).descriptor(), BadInput);
  client.reset();
  CHECK(readable(plain));
}

}  // namespace plait::client
