// Requests that are refused at once if nobody listens.
#include "conditional.hpp"

namespace plait::testing {
namespace {

struct Asking : Conditional {
  Asking() { start_with_disks({"ab", "bc"}); }

  bool is_heard(const std::string& topic = "ask/x", const std::string& payload = "{}") {
    const Results result =
        send_one('a', {.topic = topic, .payload = payload}, {.needs_listener = true});
    if (result != "p") CHECK(reason == "nobody listens");
    return result == "p";
  }
};

}  // namespace

TEST_CASE_FIXTURE(Asking, "a request is heard only where a pattern and its filter want it") {
  char where = 'a';
  std::string group;
  SUBCASE("here") {}
  SUBCASE("at another broker") {
    where = 'c';
  }
  SUBCASE("by a group here") {
    group = "g";
  }
  SUBCASE("by a group at another broker") {
    where = 'c';
    group = "g";
  }
  CHECK_FALSE(is_heard("ask/x", R"({"n":9})"));
  Client& responder = connect(where);
  const Inbox& inbox =
      confirmed(responder, {.pattern = "ask/#", .filter = "n > 5", .group = group});
  CHECK_FALSE(is_heard("other", R"({"n":9})"));
  CHECK_FALSE(is_heard("ask/x", R"({"n":1})"));
  CHECK(is_heard("ask/x", R"({"n":7})"));
  check_gets(inbox, {R"({"n":7})"});

  responder.unsubscribe(inbox);
  run_for(10s);
  CHECK_FALSE(is_heard("ask/x", R"({"n":9})"));
}

TEST_CASE_FIXTURE(Asking, "only the unheard requests of a batch are refused, and take no id") {
  const Inbox& inbox = subscribe('c', "ask/#", "n > 5");
  Client& client = connect('a');
  Results results;
  const auto ask = [&](const char* payload, bool needs_listener, std::optional<ByteView> id = {}) {
    send(client, results, {.topic = "ask/x", .payload = payload},
         {.id = id, .needs_listener = needs_listener});
  };
  ask(R"({"n":6})", true);
  ask(R"({"n":1})", true, "job");
  ask(R"({"n":2})", false);
  ask(R"({"n":7})", true, "job");
  ask(R"({"n":8})", true, "job");
  ask(R"({"n":9})", false);
  REQUIRE(flushes(client));
  CHECK(results == "prppdp");
  check_gets(inbox, {R"({"n":6})", R"({"n":7})", R"({"n":9})"});
}

TEST_CASE_FIXTURE(Asking, "a broker that cannot be reached is no listener, until it is back") {
  const Inbox& inbox = subscribe('c', "ask/#");
  cut(at('b'), at('c'));
  run_for(15s);
  CHECK_FALSE(is_heard("ask/x", "unheard"));
  heal(at('b'), at('c'));
  REQUIRE(converge());
  CHECK(is_heard("ask/x", "heard"));
  CHECK(receives(inbox, 1));
  CHECK(inbox.payloads() == Texts{"heard"});
}

TEST_CASE_FIXTURE(Asking, "a client that has gone is no listener, although its session waits") {
  MqttClient* responder = nullptr;
  SUBCASE("here") {
    responder = &absentee('a', "ask/#");
  }
  SUBCASE("in a group at another broker") {
    responder = &absentee('c', "$share/g/ask/#");
  }
  run_for(1s);
  CHECK_FALSE(is_heard("ask/x", "unheard"));
  responder->come_back();
  run_for(1s);
  CHECK(is_heard("ask/x", "heard"));
  check_has(*responder, {"heard"});
}

TEST_CASE_FIXTURE(Asking, "a subscriber that may not see a topic does not listen to it") {
  config::Access& access = at('a').options.access;
  access.anonymous = true;
  access.rules = {{{"anonymous"}, true, {config::Action::publish, config::Action::subscribe}, "#"},
                  {{"anonymous"}, false, {config::Action::subscribe}, "ask/secret"}};
  at('a').reload();
  subscribe('a', "ask/#");
  CHECK(is_heard("ask/x"));
  CHECK_FALSE(is_heard("ask/secret"));
}

TEST_CASE_FIXTURE(Asking, "a request on a durable topic is stored only if somebody listens") {
  CHECK_FALSE(is_heard("t/x", "unheard"));
  const Inbox& history = replay('c');
  CHECK(is_heard("t/x", "kept"));
  check_gets(history, {"kept"});
}

}  // namespace plait::testing
