// Edges in commands and reports, what their links cost, and the budgets that cross them.
#include "rig.hpp"

namespace plait::testing {

TEST_CASE_FIXTURE(Edged, "the status of a hub counts its edges, and that of an edge has its hubs") {
  start_two();
  const char hub = hub_of('x');
  const char other = hub == 'a' ? 'b' : 'a';
  CHECK(status(hub, "/edges/serving") == 1);
  CHECK(status(other, "/edges/standby") == 1);
  CHECK(status(hub, "/edges/list/0/name") == "x");
  CHECK(status(hub, "/brokers").as_array().size() == 3);
  CHECK(status('x', "/role") == "edge");
  CHECK(status('x', "/uplink/standby/0").as_string() == std::string(1, other));
  CHECK(status('x', "/brokers").as_array().size() == 3);
  CHECK(status('y', "/links/0/to") == "c");
  CHECK(request('c', "metrics").text.find("plait_edges{state=\"serving\"} 1") != std::string::npos);
  for (const char* const command : {"status", "metrics", "survey", "flows"})
    CHECK(request('x', command).text.find("(hubs)") == std::string::npos);
}

TEST_CASE_FIXTURE(Edged, "a route leads to an edge from anywhere in the core") {
  start_two();
  const auto way = [&](char from, const std::string& to) {
    return serialize(
        ask(from, "route", {"topic", "live", "to", to}).at_pointer("/paths/0/brokers"));
  };
  CHECK(way('a', "y") == R"(["a","c","y"])");
  CHECK(way('c', "y") == R"(["c","y"])");
  CHECK(way('y', "a") == R"(["y","c"])");
  CHECK(ask('a', "route", {"topic", "live", "to", "nobody"}).as_string().starts_with("unknown"));
}

TEST_CASE_FIXTURE(Edged, "an edge retires once it has uploaded all, and its hubs forget it") {
  add_edge('x', "ab", {.delay = 20ms, .rate = {1'000'000}});
  settle();
  Texts all = numbered(100, 8 * KiB);
  for (std::string& payload : all)
    std::ranges::generate(payload, [&] { return static_cast<char>(random().next()); });
  store('x', all);
  CHECK(ask('c', "retire", {"name", "x"}).at("retired") == false);
  REQUIRE(soon([&] { return ask('c', "retire", {"name", "x"}).at("retired") == true; }));
  at('x').crash();
  check_gets(replay('c'), all);
  for (const char hub : {'a', 'b'}) CHECK(status(hub, "/edges/list").as_array().empty());
}

TEST_CASE_FIXTURE(Edged, "an edge without a store is retired after it has stopped") {
  add_edge('x', "a").disk.reset();
  settle();
  shut_down('x');
  run_for(1s);
  const boost::json::value answer = ask('c', "retire", {"name", "x"});
  CHECK(answer.at("retired") == true);
  CHECK(answer.at("running") == false);
  CHECK(ask('c', "retire", {"name", "x"}).as_string().starts_with("there is no broker"));
}

TEST_CASE_FIXTURE(Edged, "an edge that is away is retired only by force") {
  start_two();
  at('y').crash();
  run_for(1s);
  CHECK(ask('a', "retire", {"name", "y"}).as_string().starts_with("edge y cannot be reached"));
  CHECK(ask('a', "retire", {"name", "y", "force", ""}).at("retired") == true);
  CHECK(status('c', "/edges/away") == 0);
}

TEST_CASE_FIXTURE(Edged, "a broker of the core becomes an edge with its store") {
  Broker& site = add_broker("d");
  replace_disk('d');
  link(site, at('a'));
  settle();
  const Texts all = numbered(300);
  store('d', part_of(all, 0, 100));
  store('b', part_of(all, 100, 200));
  retain('d', "state", "kept");
  REQUIRE(soon([&] { return ask('a', "retire", {"name", "d"}).at("retired") == true; }));
  site.shut_down();
  REQUIRE(soon([&] { return !site.running(); }));
  config::apply_role({.edge = true}, site.options);
  site.start();
  settle();
  store('d', part_of(all, 200, 300));
  run_for(1s);
  for (const char name : {'c', 'd'}) {
    const Inbox& history = replay(name);
    run_for(5s);
    CHECK(bag_of(history.payloads()) == bag_of(all));
  }
  check_gets(subscribe('d', "state"), {"kept"});
  for (const auto& [key, value] : site.disk->load().values) CHECK(!key.starts_with("registry/"));
}

TEST_CASE_FIXTURE(Edged, "an edge's link costs little, idle or with a message a second") {
  add_edge('x', "a", {.delay = 60ms});
  settle();
  const Inbox& inbox = subscribe('c', "plant/oslo/line-3/#");
  run_for(1min);
  const auto daily = [&](const std::function<void()>& each_second) {
    const std::uint64_t before = bytes_of('x');
    for (int second = 0; second < 1200; ++second, run_for(1s)) each_second();
    return (bytes_of('x') - before) * 72;
  };
  CHECK(daily([] {}) < 2'000'000);
  Client& publisher = connect('x');
  CHECK(daily([&] {
          Bytes payload(100, ' ');
          std::ranges::generate(payload, [&] { return static_cast<char>(random().next()); });
          publisher.publish("plant/oslo/line-3/temperature", payload);
        }) < 30'000'000);
  CHECK(inbox.messages.size() == 1200);
}

TEST_CASE_FIXTURE(Edged, "a budget of 200 ms holds across an edge's link of 60 ms and 5% loss") {
  for (const char name : {'a', 'b', 'c'})
    at(name).options.qos.policies.push_back({.pattern = "live/#", .budget = 200ms});
  shape(at('a'), at('c'), {.delay = 50ms});
  shape(at('b'), at('c'), {.delay = 50ms});
  add_edge('x', "a", {.delay = 60ms, .loss = 0.05});
  settle();
  const Inbox& up = subscribe('c', "live/up");
  const Inbox& down = subscribe('x', "live/down");
  Client& at_edge = connect('x');
  Client& in_core = connect('c');
  const Texts all = numbered(5000, 200);
  for (const std::string& payload : all) {
    at_edge.publish("live/up", payload);
    in_core.publish("live/down", payload);
    run_for(20ms);
  }
  for (const Inbox* inbox : {&up, &down}) {
    check_gets(*inbox, all);
    CHECK(std::ranges::count_if(inbox->messages,
                                [](const Message& each) { return each.latency() > 200ms; }) <= 10);
  }
}

TEST_CASE_FIXTURE(Edged, "an edge's link is ready at once though its stream stalls as it opens") {
  Broker& edge = add_edge('x', "a", {.delay = 60ms});
  // No probe on the stream is answered before the datagrams take over.
  channel(at('a'), edge).tamper = frame_by_frame([](const protocol::Frame& frame) {
    return frame.content.AsPacket() != nullptr ? Bytes() : Bytes(frame.encoded);
  });
  CHECK(converge(3s));
}

}  // namespace plait::testing
