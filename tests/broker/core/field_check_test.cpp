// What subscribers and queries are told of fields that no message has, and of unreadable payloads.
#include <boost/json.hpp>

#include "protocol/attributes.hpp"
#include "protocol/expression/filter.hpp"
#include "routing/fields/field_survey.hpp"
#include "stored.hpp"

namespace plait::testing {
namespace {

/// As "name>nearest", over all of a subscription's notices.
Texts unknown_in(const Inbox& inbox) {
  Texts names;
  for (const wire::FieldNoticeT& notice : inbox.field_notices) {
    for (const wire::UnknownFieldT& field : notice.unknown)
      names.push_back(field.name + '>' + field.nearest);
  }
  return names;
}

/// As "count topic payload".
Texts unreadable_in(const Inbox& inbox) {
  Texts cases;
  for (const wire::FieldNoticeT& notice : inbox.field_notices) {
    if (notice.unreadable > 0)
      cases.push_back(fmt::format("{} {} {}", notice.unreadable, notice.topic, notice.payload));
  }
  return cases;
}

/// a - b - c, where "t/#" is durable.
struct Fields : Stored {
  Fields() { start_with_disks({"ab", "bc"}); }

  /// Publishes, and leaves time for any notice.
  void send(char name, const Texts& payloads, const std::string& topic = "u") {
    store(name, payloads, topic);
    run_for(2s);
  }
  std::uint64_t counted(char name, const char* counter) {
    return ask(name, "status").at("counters").at(counter).to_number<std::uint64_t>();
  }
  std::string listed(char name, const char* member) {
    return boost::json::serialize(ask(name, "query list").at(0).at(member));
  }
  /// The report on the client's one query.
  boost::json::value run_of(Client& client) {
    std::optional<std::string> answer;
    client.on_event = [&](const client::Event& event) {
      if (const auto* answered = std::get_if<client::Answered>(&event)) answer = answered->text;
    };
    client.request("query runs", {});
    REQUIRE(run_until([&] { return answer.has_value(); }));
    client.on_event = nullptr;
    return boost::json::parse(*answer).at(0);
  }
  void restrict(char name, std::initializer_list<config::Rule> rules) {
    at(name).options.access.anonymous = true;
    at(name).options.access.rules = rules;
    at(name).reload();
  }
};

config::Rule reading(bool allow, const std::string& pattern) {
  return {{"anonymous"}, allow, {config::Action::subscribe}, pattern};
}

}  // namespace

TEST_CASE_FIXTURE(Fields, "a field that no message has had is told once, with the nearest name") {
  char origin = 'a';
  SUBCASE("from another broker") {}
  SUBCASE("from its own") {
    origin = 'c';
  }
  const std::vector<std::pair<std::string, Texts>> cases{
      {"tmep > 20", {"tmep>temp"}},
      {"Temp > 20", {R"("Temp">temp)"}},
      {"pos.lta > 0", {"pos.lta>pos.lat"}},
      {"lat > 0", {"lat>pos.lat"}},
      {"legs[0].ot = 'x'", {"legs[0].ot>legs[0].to"}},
      {"stie = 'x'", {"stie>site"}},
      {"windspeed > 1", {R"(windspeed>"wind speed")"}},
      {"temp > 99 AND tmie > 0 AND hmu > 0", {"tmie>time", "hmu>hum"}},
      {"temp > 99 AND site = 'x' AND pos.lat > 0 AND hum > 0 AND $topic = 'x'", {}}};
  std::vector<const Inbox*> inboxes;
  inboxes.reserve(cases.size());
  for (const auto& [filter, told] : cases) inboxes.push_back(&subscribe('c', "u", filter));
  Bytes attributes;
  protocol::append_attribute(attributes, {"site", std::string_view("north")});
  Client& publisher = connect(origin);
  for (int round = 0; round < 2; ++round) {
    publisher.publish("u",
                      R"({"time":1,"temp":21,"hum":null,"pos":{"lat":1},"legs":[{"to":"b"}],)"
                      R"("wind speed":2})",
                      attributes);
    run_for(500ms);
    for (std::size_t place = 0; place < cases.size(); ++place) {
      CAPTURE(cases[place].first);
      CHECK(unknown_in(*inboxes[place]) == cases[place].second);
      CHECK(unreadable_in(*inboxes[place]).empty());
      CHECK(inboxes[place]->messages.empty());
    }
  }
}

TEST_CASE_FIXTURE(Fields, "a field that one message in thousands has had is not called unknown") {
  const Inbox& inbox = subscribe('c', "u", "alarm > 5 OR tmep > 5");
  Texts payloads(3000, R"({"temp":1,"inner":{"alarm":1}})");
  SUBCASE("at the same origin") {
    payloads[2777] = R"({"alarm":1})";
  }
  SUBCASE("with an escape in its key") {
    payloads[2777] = R"({"al\u0061rm":1})";
  }
  SUBCASE("at a farther origin") {
    connect('a').publish("u", R"({"alarm":1})");
  }
  send('c', payloads);
  CHECK(unknown_in(inbox) == Texts{"tmep>temp"});
}

TEST_CASE_FIXTURE(Fields, "an unreadable payload is counted, and shown to its subscriber once") {
  char origin = 'a';
  char counter = 'a';
  SUBCASE("the filter stops it at another broker") {}
  SUBCASE("at its own broker") {
    origin = counter = 'c';
  }
  SUBCASE("another subscription draws it over") {
    subscribe('c', "u");
    counter = 'c';
  }
  const Inbox& inbox = subscribe('c', "u", "temp > 20");
  const Inbox& by_topic = subscribe('c', "u", "$topic = 'x'");
  send(origin, {R"({"temp":21})", "temp=22", R"({"temp":1})"});
  CHECK(inbox.messages.size() == 1);
  CHECK(unreadable_in(inbox) == Texts{"1 u temp=22"});
  CHECK(counted(counter, "unreadable") == 1);

  const Inbox& later = subscribe('c', "u", "temp > 30");
  run_for(2s);
  CHECK(later.field_notices.empty());
  send(origin, {"<a/>", "", "<b/>"});
  CHECK(inbox.field_notices.size() == 1);
  CHECK(unreadable_in(later) == Texts{"2 u <b/>"});
  CHECK(counted(counter, "unreadable") == 3);
  CHECK(by_topic.field_notices.empty());
}

TEST_CASE_FIXTURE(Fields, "a payload is unreadable only to the filters that it fails") {
  const Inbox& temperature = subscribe('c', "u", "temp > 20");
  const Inbox& pressure = subscribe('c', "u", "bar > 20");
  const Inbox& array = subscribe('c', "v", "$payload[0].vlaue > 20");
  send('a', {R"({"temp":21.5,"hum":nan})", R"({"temp":21.5,"bar":high})"});
  send('a', {R"([{"value":30}])", "30"}, "v");
  CHECK(temperature.messages.size() == 2);
  CHECK(temperature.field_notices.empty());
  CHECK(unknown_in(pressure).empty());
  CHECK(unreadable_in(pressure) == Texts{R"(1 u {"temp":21.5,"bar":high})"});
  CHECK(unknown_in(array) == Texts{"$payload[0].vlaue>$payload[0].value"});
  CHECK(unreadable_in(array) == Texts{"1 v 30"});
}

TEST_CASE_FIXTURE(Fields, "a filter on attributes is not told of a payload that another needs") {
  const Inbox& by_attribute = subscribe('c', "u", "site = 'south'");
  const Inbox& by_payload = subscribe('b', "u", "temp > 20");
  Bytes attributes;
  protocol::append_attribute(attributes, {"site", std::string_view("north")});
  connect('a').publish("u", "\xff\x01", attributes);
  run_for(2s);
  CHECK(by_attribute.field_notices.empty());
  CHECK(unreadable_in(by_payload) == Texts{R"(1 u \xff\x01)"});
}

TEST_CASE_FIXTURE(Fields, "retained messages and history are checked like live ones") {
  Texts payloads(4000, fmt::format(R"({{"temp":1,"pad":"{:900}"}})", ""));
  payloads[7] = "broken";
  payloads.back() = R"({"rare":1})";
  send('a', payloads, "t/x");
  connect('a').retain("u", R"({"temp":1})");
  run_for(2s);
  const Inbox& past = follow(
      connect('c'), {.filter = "tmep > 1 OR rare > 1", .retained = false, .from = "earliest"});
  const Inbox& retained = subscribe('c', "u", "tmep > 1");
  run_for(10s);
  CHECK(unknown_in(past) == Texts{"tmep>temp"});
  CHECK(unreadable_in(past) == Texts{"1 t/x broken"});
  CHECK(unknown_in(retained) == Texts{"tmep>temp"});
}

TEST_CASE_FIXTURE(Fields, "a notice says nothing of topics that its subscriber may not read") {
  const auto narrow = [&] {
    restrict('c', {reading(true, "u/open/#"), reading(false, "u/open/secret")});
  };
  bool at_first = true;
  SUBCASE("from the start") {
    narrow();
  }
  SUBCASE("after a reload") {
    at_first = false;
  }
  const Inbox& inbox = subscribe('c', "u/#", "tmep > 1");
  narrow();
  run_for(1s);
  for (const char* topic : {"u/closed", "u/open/secret"})
    send('a', {R"({"tmepp":1})", R"({"tmep":1})", "secret"}, topic);
  CHECK(inbox.field_notices.empty());
  send('a', {R"({"temp":1})", "public"}, "u/open/x");
  CHECK(unknown_in(inbox) == (at_first ? Texts{"tmep>temp"} : Texts()));
  CHECK(unreadable_in(inbox) == Texts{"1 u/open/x public"});
}

TEST_CASE_FIXTURE(Fields, "an MQTT client gets both notices") {
  MqttClient& device = add_mqtt_client(at('c'));
  const MqttClient::Subscription& asked = device.subscribe("$where/tmep > 20/u");
  REQUIRE(run_until([&] { return asked.code.has_value(); }));
  for (int round = 0; round < 2; ++round) send('a', {R"({"temp":21})", "oops"});
  REQUIRE(device.notices().size() == 2);
  CHECK(boost::json::parse(device.notices()[0].text) ==
        boost::json::parse(R"({"notice":"unknown_fields","filter":"$where/tmep > 20/u",
                               "fields":[{"name":"tmep","nearest":"temp"}]})"));
  CHECK(boost::json::parse(device.notices()[1].text) ==
        boost::json::parse(R"({"notice":"unreadable","filter":"$where/tmep > 20/u","count":1,
                               "topic":"u","payload":"oops"})"));
}

TEST_CASE_FIXTURE(Fields, "a client that was away is told when it is back") {
  Client& subscriber = connect('c');
  const Inbox& inbox = subscribe(subscriber, "u", "tmep > 20");
  store('a', {R"({"temp":21})"}, "u");
  run_for(240ms);
  REQUIRE(inbox.field_notices.empty());
  subscriber.move_on();
  run_for(5s);
  CHECK(unknown_in(inbox) == Texts{"tmep>temp"});
}

TEST_CASE_FIXTURE(Fields, "a named query lists an unknown field until a row has it") {
  const std::string sql =
      "SELECT SUM(prcie) AS s FROM u WHERE qty > 1 GROUP BY TUMBLE(tss, INTERVAL '1' SECOND)";
  REQUIRE(request('c', "query create", {"name", "q", "sql", sql, "into", "out"}).outcome ==
          wire::Outcome::done);
  CHECK(listed('b', "unknown_fields") == "[]");
  CHECK(listed('b', "unreadable_payloads") == "null");
  send('a', {R"({"ts":1,"qty":0,"price":2})", "oops"});
  CHECK(listed('b', "unknown_fields") ==
        R"([{"name":"prcie","nearest":"price"},{"name":"tss","nearest":"ts"}])");
  CHECK(listed('b', "unreadable_payloads") == R"({"count":1,"topic":"u","payload":"oops"})");
  send('b', {R"({"qty":0,"prcie":2})"});
  CHECK(listed('b', "unknown_fields") == R"([{"name":"tss","nearest":"ts"}])");

  restrict('b', {{{"anonymous"}, true, {config::Action::admin}, "#"}});
  CHECK(listed('b', "unknown_fields") == "[]");
  CHECK(listed('b', "unreadable_payloads") == "null");
}

TEST_CASE_FIXTURE(Fields, "a query over a stretch of history reports on that stretch") {
  send('a', {R"({"ts":1,"k":1,"price":2})", "oops"}, "t/x");
  send('b', {R"({"ts":2,"k":1,"rare":2})"}, "t/x");
  const WallTime until = at('a').now().wall;
  run_for(1s);
  send('a', {R"({"ts":3,"k":1,"prcie":2})"}, "t/x");
  bool spread = false;
  SUBCASE("at one broker") {}
  SUBCASE("spread") {
    spread = true;
  }
  Client& client = connect('c');
  bool finished = false;
  client.on_event = [&](const client::Event& event) {
    finished = finished || std::holds_alternative<client::Finished>(event);
  };
  follow(client, {.query = R"(SELECT k, SUM(rare) AS s FROM "t/#" WHERE prcie > 1
                              GROUP BY TUMBLE(ts, INTERVAL '1' SECOND), k)",
                  .until = until,
                  .spread = spread});
  REQUIRE(run_until([&] { return finished; }));
  const boost::json::value run = run_of(client);
  CHECK(boost::json::serialize(run.at("unknown_fields")) ==
        R"([{"name":"prcie","nearest":"price"}])");
  CHECK(run.at("unreadable_payloads").at("count") == 1);
}

TEST_CASE("only a message that changes the findings calls for a report") {
  routing::FieldCheck check{.pattern = "u"};
  check.add(protocol::Filter::compile("tmep > 20")->fields());
  routing::FieldSurvey survey(check);
  protocol::FieldReader fields;
  const auto changes = [&](std::string_view payload) {
    const protocol::MessageView message{.topic = "u", .payload = payload};
    fields.load(message, WallTime());
    return survey.observe(message, fields);
  };
  CHECK(changes(R"({"temp":21})"));
  int reports = 0;
  for (int count = 0; count < 600; ++count) reports += changes(R"({"temp":22,"hum":1})") ? 1 : 0;
  CHECK(reports == 0);
  CHECK(changes(R"({"tmep":21})"));
  CHECK_FALSE(changes(R"({"tmep":22})"));
}

TEST_CASE_FIXTURE(Fields, "searches beyond their limit give up, and report nothing") {
  std::string sql = "SELECT f0";
  for (int number = 1; number <= 16; ++number) sql += fmt::format(", f{}", number);
  REQUIRE(
      request('c', "query create", {"name", "q", "sql", sql + " FROM u", "into", "out"}).outcome ==
      wire::Outcome::done);
  send('a', Texts(1000, "{}"));
  CHECK(ask('c', "query list").at(0).at("unknown_fields").as_array().size() == 17);
  send('a', {"{}"});
  CHECK(listed('c', "unknown_fields") == "[]");
  CHECK(counted('a', "fields_unchecked") > 0);
}

}  // namespace plait::testing
