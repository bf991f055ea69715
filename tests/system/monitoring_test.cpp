// Metrics, as Debian's Prometheus sees them, and the log.
#include <sstream>

#include <doctest/doctest.h>

#include "http_client.hpp"
#include "raw_socket.hpp"

namespace plait::testing {
namespace {

std::size_t lines_with(const std::string& text, std::string_view part) {
  std::size_t count = 0;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) count += mentions(line, part) ? 1 : 0;
  return count;
}

void check_with_promtool(const std::string& metrics) {
  const lab::Outcome verdict =
      lab::run({.arguments = {"promtool", "check", "metrics"}, .input = metrics});
  CHECK(verdict.status == 0);
  CHECK(verdict.errors == "");
}

}  // namespace

TEST_CASE("Prometheus scrapes a broker, and the example rules see a budget that is missed") {
  Overlay overlay(two_sites(), R"([[topic]]
                                  pattern = "odd\"\\\n/#"
                                  budget = "1us")");
  Client publisher(login_at(overlay.broker("a"), {}));
  Client reader(login_at(overlay.broker("b"), {}));
  reader.request("query create",
                 {{"name", "all"}, {"sql", R"(SELECT * FROM "odd/#")"}, {"into", "out"}});
  const Subscription all = reader.subscribe("#", [](const Message& /*message*/) {});
  const std::uint16_t port = overlay.broker("b").http_port();

  lab::TempDir folder;
  const lab::ReservedPort web;
  const std::string settings = fmt::format(
      "global: {{scrape_interval: 200ms, evaluation_interval: 200ms}}\n"
      "rule_files: ['{}']\n"
      "scrape_configs: [{{job_name: plait, static_configs: [{{targets: ['127.0.0.1:{}']}}]}}]\n",
      std::filesystem::absolute("config/examples/alerts.yml").string(), port);
  const lab::Process prometheus(
      {{"prometheus", "--config.file", folder.write("prometheus.yml", settings),
        "--storage.tsdb.path", folder.path() / "data", "--web.listen-address",
        web.address().to_string()}});
  const auto comes_to_have = [&](const std::string& series) {
    return lab::eventually([&] {
      publisher.publish("odd\"\\\n/x", "late");
      return mentions(
          fetch(web.number(), "/api/v1/query", {"--data-urlencode", "query=" + series}).body,
          R"("value":)");
    });
  };
  REQUIRE(
      comes_to_have(R"(ALERTS{alertname="PlaitBudgetMissed",pattern="odd\"\\\n/#",origin="a"})"));
  CHECK(comes_to_have(R"(plait_link_state{peer="a"} == 0)"));
  CHECK(comes_to_have(R"(plait_link_transport{peer="a"} == 0)"));
  CHECK(comes_to_have(
      "0 < plait_link_datagram_received_bytes_total < plait_link_received_bytes_total"));
  CHECK(comes_to_have(
      "plait_link_loss_ratio + plait_link_repair_ratio + plait_link_datagram_sent_bytes_total + "
      "plait_link_lost_packets_total + plait_link_resent_symbols_total + "
      "plait_link_repair_symbols_total + plait_link_recovered_symbols_total + "
      "plait_link_fallbacks_total"));
  CHECK(comes_to_have(R"(plait_query_stopped{query="all"} == 0)"));
  CHECK(comes_to_have(
      "count(plait_store_failing + plait_overloaded + plait_dropped_for_broker_total + "
      "plait_dropped_for_client_total + plait_gap_messages_total + plait_uptime_seconds + "
      "plait_dropped_for_group_total + plait_retained_dropped_total)"));
  check_with_promtool(fetch(port, "/metrics").body);
  overlay.broker("a").kill();
  CHECK(lab::eventually(
      [&] { return mentions(fetch(web.number(), "/api/v1/alerts").body, "PlaitLinkDown"); }));
}

TEST_CASE("a metric has a bounded number of series, which still count every message") {
  std::string policies;
  for (int topic = 0; topic < 300; ++topic)
    policies += fmt::format("[[topic]]\npattern = 't/{}'\n", topic);
  const LoneBroker broker(policies);
  Client client(login_at(broker, {}));
  Subscription all = client.subscribe("t/#");
  REQUIRE(all.wait_confirmed(lab::default_timeout));
  for (int topic = 0; topic < 300; ++topic) client.publish(fmt::format("t/{}", topic), "x");
  for (int topic = 0; topic < 300; ++topic) REQUIRE(all.next(lab::default_timeout));

  const std::string metrics = fetch(broker.http_port(), "/metrics").body;
  CHECK(lines_with(metrics, "plait_latency_seconds_count{") == 201);
  CHECK(
      mentions(metrics, "plait_latency_seconds_count{pattern=\"#other\",origin=\"#other\"} 100\n"));
  check_with_promtool(metrics);
}

TEST_CASE("a log in JSON has an object a line, and a flood of warnings is cut short") {
  lab::BrokerProcess broker(PLAIT_EXECUTABLE, "solo");
  broker.add_top_settings("log_format = 'json'");
  broker.start();
  CHECK(fetch(broker.http_port(), "/metrics", {"--header", "Host: \"\xFF"}).status == "403");
  for (int count = 0; count < 1500; ++count) {
    RawSocket stranger(broker.port());
    stranger.send(Bytes(8, '\xFF'));
    stranger.receive();
  }
  REQUIRE(broker.process().logs("lines out of the log"));
  const std::string log = broker.process().errors();
  CHECK(lines_with(log, "closing the connection") < 1500);
  std::istringstream lines(log);
  for (std::string line; std::getline(lines, line);) {
    const boost::json::value entry = boost::json::parse(line);
    REQUIRE(entry.as_object().size() == 3);
    REQUIRE(entry.at("message").is_string());
  }
}

}  // namespace plait::testing
