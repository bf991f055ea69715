// Topology and scenario files, as people write them.
#include <doctest/doctest.h>

#include "lab/scenario.hpp"
#include "lab/temp_dir.hpp"
#include "protocol/base/errors.hpp"

using namespace plait;

namespace {

using Links = std::vector<lab::Topology::Link>;
using Refusals = std::vector<std::pair<std::string, std::string>>;

lab::Topology topology_of(std::string_view text, std::string_view name = "net.toml") {
  lab::TempDir folder;
  return lab::load_topology(folder.write(name, text));
}

lab::Topology uk_france_us() {
  return {{"uk", "france", "us-east"}, {{"uk", "france", 5ms, 5ms}, {"us-east", "uk", 40ms, 40ms}}};
}

lab::Scenario scenario_of(std::string_view text) {
  lab::TempDir folder;
  return lab::load_scenario(folder.write("steps", text), uk_france_us());
}

template <class Read>
void check_refusals(const Refusals& refusals, Read read) {
  for (const auto& [text, message] : refusals) {
    CHECK_THROWS_WITH_AS(read(text), doctest::Contains(message.c_str()), protocol::InputError);
  }
}

}  // namespace

TEST_CASE("a TOML topology has links each way, policies and flows") {
  const lab::Topology topology = topology_of(R"([[link]]
from = "UK South"
to = "france"
delay = "10ms"
loss = "2%"
burst = "10ms"
rate = "10Mbit"
queue = "300ms"
back = { delay = "20ms", jitter = "1ms", rate = "none", burst = "0s", queue = "1s", reorder = "5%" }
[[topic]]
pattern = "a/#"
budget = "50ms"
[[link]]
from = "france"
to = "us"
[[flow]]
from = "france"
topic = "a/b"
rate = 200
size = "1KiB"
)");
  lab::Topology::Link first{"uk-south", "france"};
  first.forward = {
      .delay = 10ms, .rate = {10'000'000}, .loss = 0.02, .burst = 10ms, .queue = 300ms};
  first.backward = {.delay = 20ms, .jitter = 1ms, .loss = 0.02, .queue = 1s, .reorder = 0.05};
  CHECK(topology.links == Links{first, {"france", "us"}});
  CHECK(topology.policies == std::vector<qos::Policy>{{.pattern = "a/#", .budget = 50ms}});
  REQUIRE(topology.flows.size() == 1);
  CHECK(topology.flows[0].to == std::vector<std::string>{"uk-south", "us"});
  CHECK(topology.flows[0].rate == 200);
  CHECK(topology.flows[0].size == 1024);
}

TEST_CASE("a site can be an edge, which dials, or have no transit") {
  const lab::Topology topology = topology_of(R"([[site]]
name = "Ship 1"
role = "Edge"
[[site]]
name = "us"
transit = false
[[link]]
from = "uk"
to = "ship-1"
delay = "10ms"
back = { delay = "20ms" }
[[link]]
from = "ship-1"
to = "us"
[[link]]
from = "us"
to = "uk"
)");
  CHECK(topology.role_of("ship-1") == config::Role{.edge = true});
  CHECK(topology.role_of("us") == config::Role{.transit = false});
  CHECK(topology.role_of("uk") == config::Role{});
  CHECK(topology.links == Links{{"ship-1", "uk", 20ms, 10ms}, {"ship-1", "us"}, {"us", "uk"}});
}

TEST_CASE("roles that cannot work are refused") {
  const auto link = [](const std::string& from, const std::string& to) {
    return "[[link]]\nfrom = '" + from + "'\nto = '" + to + "'\n";
  };
  const std::string b = "[[site]]\nname = 'b'\n";
  const std::string edge = b + "role = 'edge'\n";
  const Refusals refusals{
      {edge + "[[site]]\nname = 'c'\nrole = 'edge'", ":6: link.to: b and c are both edges"},
      {edge, "every way from a to c leads through an edge"},
      {b + "transit = false", "every way from a to c leads through"},
      {edge + "transit = false", ":10: site.transit: only a core broker"},
      {edge + link("b", "d") + link("e", "b") + link("b", "f"),
       ":18: link.to: the edge b has more than 4 hubs"},
      {b + "role = 'hub'", ":9: site.role: unknown role"},
      {b + b, ":10: site.name:"},
      {"[[site]]\nname = 'x'", ":8: site.name: unknown site"},
      {"[[site]]\nrole = 'edge'", ":7: site.name: missing"}};
  check_refusals(refusals, [&](const std::string& text) {
    return topology_of(link("a", "b") + link("b", "c") + text);
  });
}

TEST_CASE("a bad TOML topology is refused with its line and cause") {
  const Refusals refusals{
      {"delay = 10", "net.toml:4: link.delay: a duration needs a unit"},
      {"dealy = '1ms'", R"(:4: unknown key "dealy" in [link]; did you mean "delay"?)"},
      {"loss = '2'", ":4: link.loss: \"2\" is not a share"},
      {"loss = '101%'", "is not a share"},
      {"reorder = '5'", ":4: link.reorder: \"5\" is not a share"},
      {"burst = 3", ":4: link.burst: a duration needs a unit"},
      {"back = { queue = '11s' }", "queue"},
      {"[[link]]\nfrom = 'b'\nto = 'a'", ":6: link.to: b and a are already linked at line 1"},
      {"[[link]]\nfrom = 'c'\nto = 'c'", "two different sites"},
      {"[[link]]\nfrom = 'c'\nto = 'd'", "no links lead from a to c"},
      {"[[topic]]\npattern = 'x'\nrouting = 'fast'", ":6: topic.routing"},
      {"[[topic]]\npattern = 'x'\ndelivery = 'Durable'",
       "net.toml:6: topic.delivery: the brokers of a topology have no store"},
      {"[[flow]]\nfrom = 'a'\ntopic = 'x'\nto = ['z']", ":7: flow.to: unknown site \"z\""},
      {"[[flow]]\nfrom = 'a'\ntopic = 'x'\nrate = '5'", ":7: flow.rate"}};
  check_refusals(refusals, [](const std::string& text) {
    topology_of("[[link]]\nfrom = 'a'\nto = 'b'\n" + text);
  });
}

TEST_CASE("a table of round trips reads the same however it was saved") {
  for (const char* const text :
       {"from,to,rtt_ms\nsao-paulo,uk,21.5\nuk,us,80\nus,uk,90\n",
        "\xEF\xBB\xBFRTT_ms;To;From\r\n21,5;UK;São Paulo\r\n\r\n80;US;UK\r\n90;uk;US\r\n0;us;us",
        "Pings\nt\tfrom\tto\trtt_ms\n1\tSao Paulo \tuk\t21.500\n1\tuk\tus\t80\n1\tus\tuk\t90\n"}) {
    CHECK(topology_of(text, "net.csv").links ==
          Links{{"sao-paulo", "uk", 10750us, 10750us}, {"uk", "us", 40ms, 45ms}});
  }
}

TEST_CASE("what people call a site becomes a broker's name") {
  CHECK(lab::site_name(" São Paulo (2)") == "sao-paulo-2");
  CHECK(lab::site_name("ZU\u0308RICH") == "zurich");
  CHECK(lab::site_name("St. Louis.") == "st-louis");
  CHECK(lab::site_name("eu.west_1") == "eu.west_1");
  CHECK(lab::site_name("../x") == "x");
}

TEST_CASE("a bad table is refused with its line and cause") {
  std::string crowd = "from,to,rtt_ms\n";
  for (std::size_t i = 0; i < lab::max_sites; ++i) crowd += "hub," + std::to_string(i) + ",1\n";
  const Refusals refusals{{"", "there is no link"},
                          {"from,to,ms\na,b,1", "no column \"rtt_ms\""},
                          {"from,to,rtt_ms\na,b,-1", "line 2: rtt_ms is \"-1\""},
                          {"from,to,rtt_ms\na,b,", "line 2: rtt_ms is \"\""},
                          {"from,to,rtt_ms\na,b,1\na,b,2", "line 3: a to b has another round trip"},
                          {"from,to,rtt_ms,t\na,b,1,1\na,b,1,2", "line 3: column t holds several"},
                          {"from;to;rtt_ms\na;b;1,234", "a fraction or thousands"},
                          {"from,to,rtt_ms\n東京1,a,1", "letters a to z"},
                          {crowd, "line 201: over the limit of 200 sites"}};
  check_refusals(refusals, [](const std::string& text) { topology_of(text, "net.csv"); });
}

TEST_CASE("a scenario's steps name the ways that they change") {
  const lab::Scenario scenario = scenario_of(
      "# A bad day\r\n2s SET UK \"US East\" --delay=100ms --loss 1% --one-way # slow\r\n\r\n"
      "2s\tfail uk france\n3s heal\n4s kill uk\n5s start uk\n1m end");
  REQUIRE(scenario.steps.size() == 5);
  CHECK(scenario.length() == 60s);
  CHECK(scenario.steps[0].at == 2s);
  CHECK(scenario.steps[0].text == "set uk us-east --delay 100ms --loss 1% --one-way");
  CHECK(scenario.steps[1].ways == std::vector<lab::Way>{{0, true}, {0, false}});
  CHECK(scenario.steps[2].ways.empty());
  CHECK(scenario.steps[3].site == "uk");

  lab::Topology topology = uk_france_us();
  lab::apply_change(scenario.steps[0], topology);
  CHECK(topology.links[1].forward == lab::Shape{40ms});
  CHECK(topology.links[1].backward == lab::Shape{.delay = 100ms, .loss = 0.01});
}

TEST_CASE("a step sets bursts, queues and reordering, and leaves the rest") {
  const lab::Scenario scenario = scenario_of(
      "0s set uk france --burst 10ms --queue 300ms --reorder 2%\n1s set uk france --queue 0");
  lab::Topology topology = uk_france_us();
  lab::apply_change(scenario.steps[0], topology);
  CHECK(topology.links[0].forward ==
        lab::Shape{.delay = 5ms, .burst = 10ms, .queue = 300ms, .reorder = 0.02});
  lab::apply_change(scenario.steps[1], topology);
  CHECK(topology.links[0].backward == lab::Shape{.delay = 5ms, .burst = 10ms, .reorder = 0.02});
}

TEST_CASE("a bad scenario is refused with its line and cause") {
  const Refusals refusals{{"", "there is no step"},
                          {"fail uk france", "line 1: expected a time"},
                          {"2 fail uk france", "is not a duration"},
                          {"2s heal\n1s heal", "line 2: 1s is before the step above"},
                          {"25h heal", "over the limit"},
                          {"1s fial uk france", "unknown step"},
                          {"1s fail uk frnace", "did you mean \"france\""},
                          {"1s fail france us-east", "no link between"},
                          {"1s fail uk", "the two sites of a link"},
                          {"1s fail uk france --delay 1ms", "fail cannot take --delay"},
                          {"1s set uk france", "set needs"},
                          {"1s set uk france --delay", "needs a value"},
                          {"1s set uk france --delay 11s", "over the limit of 10s"},
                          {"1s set uk france --burst 3", "--burst: \"3\" is not a duration"},
                          {"1s set uk france --queue 64KiB", "--queue: "},
                          {"1s set uk france --reorder 101%", "--reorder: \"101%\" is not a share"},
                          {"1s kill \"uk", "never closes"},
                          {"1s kill uk\n2s kill uk", "line 2: uk is killed twice"},
                          {"1s end\n2s heal", "line 2: nothing may follow end"}};
  check_refusals(refusals, scenario_of);
}
