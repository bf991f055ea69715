#include <algorithm>
#include <cmath>

#include <boost/json/parse.hpp>
#include <fmt/format.h>

#include "cli/command.hpp"
#include "cli/connection.hpp"
#include "cli/output.hpp"
#include "cli/report_cells.hpp"
#include "cli/reports.hpp"

namespace plait::cli {
namespace {

std::string shown_uptime(const Json& seconds) {
  if (!seconds.is_number()) return "-";
  const auto total = static_cast<std::int64_t>(seconds.to_number<double>());
  return fmt::format("{}:{:02}:{:02}", total / 3600, total / 60 % 60, total % 60);
}

std::string shown_skew(const Json& millis) {
  if (!millis.is_number()) return "-";
  const auto skew = millis.to_number<double>();
  if (std::abs(skew) < 1000) return fmt::format("{:+} ms", std::lround(skew));
  return fmt::format("{:+.1f} s", skew / 1000);
}

std::string broker_table(const Json& status) {
  const boost::json::array& brokers = elements(status, "brokers");
  const bool has_skews = std::ranges::any_of(
      brokers, [](const Json& broker) { return member(broker, "clock_skew_ms").is_number(); });
  Cells rows{{"BROKER", "SITE", "REACHABLE", "LATENCY", "INTERESTS"}};
  if (has_skews) rows.back().emplace_back("CLOCK SKEW");
  for (const Json& broker : brokers) {
    rows.push_back({shown(broker, "name"), shown(broker, "site"), shown(broker, "reachable"),
                    shown_millis(broker, "latency_ms"), shown(broker, "interests")});
    if (has_skews) rows.back().push_back(shown_skew(member(broker, "clock_skew_ms")));
  }
  return aligned(rows);
}

std::string link_table(const Json& status) {
  Cells rows{{"FROM", "TO", "STATE", "ROUND TRIP", "TRANSPORT", "LOSS", "BANDWIDTH", "REPAIR",
              "SENT", "RECEIVED", "QUEUED"}};
  for (const Json& link : elements(status, "links")) {
    const char* const held = member(link, "held_down") == true ? " (held down)" : "";
    const char* const fallback = member(link, "fallen_back") == true ? " (fallback)" : "";
    rows.push_back({shown(link, "from"), shown(link, "to"), shown(link, "state") + held,
                    shown_millis(link, "rtt_ms"), shown(link, "transport") + fallback,
                    shown_share(link, "loss"), shown_bit_rate(link, "bandwidth_bps"),
                    shown_share(link, "repair_share"), shown_bytes(link, "bytes_sent"),
                    shown_bytes(link, "bytes_received"), shown_bytes(link, "queued_bytes")});
  }
  return rows.size() > 1 ? aligned(rows) : "No links.\n";
}

std::string edge_table(const Json& status) {
  const Json& edges = member(status, "edges");
  if (edges.is_null()) return {};
  Cells rows{{"EDGE", "STATE", "ROUND TRIP", "TRANSPORT", "LOSS", "SENT", "RECEIVED", "WAITING"}};
  std::string errors;
  for (const Json& edge : elements(edges, "list")) {
    const Json& away = member(edge, "away_s");
    rows.push_back({shown(edge, "name"),
                    shown(edge, "state") + (away.is_null() ? "" : " for " + shown_uptime(away)),
                    shown_millis(edge, "rtt_ms"), shown(edge, "transport"),
                    shown_share(edge, "loss"), shown_bytes(edge, "bytes_sent"),
                    shown_bytes(edge, "bytes_received"), shown_bytes(edge, "backlog_bytes")});
    if (!member(edge, "error").is_null())
      errors += fmt::format("{} cannot upload: {}\n", shown(edge, "name"), shown(edge, "error"));
  }
  if (rows.size() == 1) return {};
  std::size_t unlisted = 1 - rows.size();
  for (const char* const state : {"serving", "standby", "away"})
    unlisted += member(edges, state).to_number<std::size_t>();
  return fmt::format("\nedges: {} served, {} on standby, {} away\n{}{}{}", shown(edges, "serving"),
                     shown(edges, "standby"), shown(edges, "away"), aligned(rows),
                     unlisted > 0 ? fmt::format("and {} more; --edges lists all\n", unlisted) : "",
                     errors);
}

std::string uplink_lines(const Json& status) {
  const Json& uplink = member(status, "uplink");
  if (uplink.is_null()) return {};
  std::string text = member(uplink, "hub").is_null() ? "an edge that no hub serves"
                                                     : "an edge, served by " + shown(uplink, "hub");
  if (!elements(uplink, "standby").empty())
    text += ", on standby: " + shown_list(uplink, "standby", ", ");
  text += fmt::format("\ndurable messages to upload: {}\n", shown(uplink, "waiting"));
  if (!elements(uplink, "denied").empty())
    text += fmt::format("kept here by the hub's rules: {}\n", shown_list(uplink, "denied", ", "));
  if (!elements(uplink, "unreadable").empty())
    text += fmt::format("not sent here by the hub's rules: {}\n",
                        shown_list(uplink, "unreadable", ", "));
  return text + (member(uplink, "error").is_null() ? "" : shown(uplink, "error") + '\n');
}

std::string latency_table(const Json& status) {
  Cells rows{{"POLICY", "ORIGIN", "BUDGET", "MESSAGES", "MISSED", "MEDIAN", "99TH", "SLOWEST"}};
  for (const Json& page : elements(status, "latency")) {
    rows.push_back({shown(page, "pattern"), shown(page, "origin"), shown_budget(page),
                    shown(page, "count"), shown(page, "missed"), shown_millis(page, "p50_ms"),
                    shown_millis(page, "p99_ms"), shown_millis(page, "max_ms")});
  }
  return rows.size() > 1 ? '\n' + aligned(rows) : "";
}

std::string store_table(const Json& status) {
  const Json& store = member(status, "store");
  if (store.is_null()) return {};
  Cells rows{{"LOG", "ORIGIN", "HELD BY", "SIZE HERE"}};
  for (const Json& log : elements(store, "logs")) {
    rows.push_back({shown(log, "pattern"), shown(log, "origin"), shown_list(log, "holders", ","),
                    shown_bytes(log, "bytes")});
  }
  return (rows.size() > 1 ? '\n' + aligned(rows) : "") +
         (member(store, "error").is_null()
              ? ""
              : fmt::format("\nthe store cannot be written: {}\n", shown(store, "error")));
}

std::string holdup_table(const Json& status) {
  Cells rows{{"HOLDING BACK PUBLISHERS", "ADDRESS", "TOPIC", "BEHIND BY", "FOR"}};
  for (const Json& holdup : elements(status, "holding_back")) {
    const char* const kind = member(holdup, "client").is_null() ? "broker" : "client";
    rows.push_back({fmt::format("{} {}", kind, shown(holdup, kind)), shown(holdup, "address"),
                    shown(holdup, "topic"), shown_bytes(holdup, "backlog_bytes"),
                    shown_uptime(member(holdup, "for_s"))});
  }
  return rows.size() > 1 ? '\n' + aligned(rows) : "";
}

std::string counter_table(const Json& status) {
  Cells rows{{"COUNTER", "VALUE"}};
  if (const boost::json::object* const counters = member(status, "counters").if_object()) {
    for (const auto& counter : *counters) {
      const std::string value = shown(counter.value());
      if (value != "0") rows.push_back({counter.key(), value});
    }
  }
  return rows.size() > 1 ? '\n' + aligned(rows) : "";
}

Exit run_status(const Arguments& arguments) {
  RequestArguments request;
  if (arguments.has("edges")) request.emplace_back("edges", "");
  const std::string answer = Client(client_options(arguments, "status")).request("status", request);
  write_output(arguments.has("json") ? answer + '\n' : status_report(answer));
  return Exit::done;
}

}  // namespace

std::string status_report(std::string_view json) {
  const Json status = boost::json::parse(json);
  return fmt::format(
      "{}: {}, up {}, version {}\nclients: {}, subscriptions: {}\nmemory: {} of {}\n{}\n{}\n{}{}",
      shown(status, "name"), member(status, "ready") == true ? "ready" : "starting",
      shown_uptime(member(status, "uptime_s")), shown(status, "version"), shown(status, "clients"),
      shown(status, "subscriptions"), shown_bytes(status, "memory_bytes"),
      shown_bytes(status, "memory_limit_bytes"), uplink_lines(status), broker_table(status),
      link_table(status) + edge_table(status),
      holdup_table(status) + latency_table(status) + store_table(status) + counter_table(status));
}

Command status_command() {
  return {.name = "status",
          .summary = "Show the overlay's brokers and links, as one broker sees them",
          .syntax = with_connection_options({{},
                                             {{"edges", "", "List all of a hub's edges"},
                                              {"json", "", "Print one JSON object"}}}),
          .examples = {"plait status --broker 127.0.0.1:7400"},
          .run = run_status};
}

}  // namespace plait::cli
