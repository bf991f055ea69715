#include "cli/reports.hpp"

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include "cli/output.hpp"
#include "cli/report_cells.hpp"
#include "protocol/text.hpp"

namespace plait::cli {
namespace {

std::string shown_uptime(const Json& seconds) {
  if (!seconds.is_number()) return "-";
  const auto total = static_cast<std::int64_t>(seconds.to_number<double>());
  return fmt::format("{}:{:02}:{:02}", total / 3600, total / 60 % 60, total % 60);
}

std::string shown_delivery(const Json& topic) {
  if (member(topic, "delivery") != "durable") return shown(topic, "delivery");
  std::string text = "durable";
  if (!member(topic, "retention").is_null()) text += ", " + shown(topic, "retention");
  if (!member(topic, "retention_size").is_null())
    text += ", " + shown_bytes(topic, "retention_size");
  return member(topic, "copies") == 1 ? text
                                      : fmt::format("{}, {} copies", text, shown(topic, "copies"));
}

std::string store_table(const Json& status) {
  const Json& store = member(status, "store");
  if (store.is_null()) return {};
  Cells rows{{"LOG", "ORIGIN", "HELD BY", "SIZE HERE"}};
  for (const Json& log : elements(store, "logs")) {
    std::vector<std::string> holders;
    for (const Json& holder : elements(log, "holders")) holders.push_back(shown(holder));
    rows.push_back({shown(log, "pattern"), shown(log, "origin"),
                    fmt::to_string(fmt::join(holders, ",")), shown_bytes(log, "bytes")});
  }
  return (rows.size() > 1 ? '\n' + aligned(rows) : "") +
         (member(store, "error").is_null()
              ? ""
              : fmt::format("\nthe store cannot be written: {}\n", shown(store, "error")));
}

std::string broker_table(const Json& status) {
  Cells rows{{"BROKER", "SITE", "REACHABLE", "LATENCY", "INTERESTS"}};
  for (const Json& broker : elements(status, "brokers")) {
    rows.push_back({shown(broker, "name"), shown(broker, "site"), shown(broker, "reachable"),
                    shown_millis(broker, "latency_ms"), shown(broker, "interests")});
  }
  return aligned(rows);
}

std::string link_table(const Json& status) {
  Cells rows{{"FROM", "TO", "STATE", "ROUND TRIP", "SENT", "RECEIVED", "QUEUED"}};
  for (const Json& link : elements(status, "links")) {
    const char* const held = member(link, "held_down") == true ? " (held down)" : "";
    rows.push_back({shown(link, "from"), shown(link, "to"), shown(link, "state") + held,
                    shown_millis(link, "rtt_ms"), shown_bytes(link, "bytes_sent"),
                    shown_bytes(link, "bytes_received"), shown_bytes(link, "queued_bytes")});
  }
  return rows.size() > 1 ? aligned(rows) : "No links.\n";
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

std::string shown_budget(const Json& object) {
  const Json& budget = member(object, "budget_ms");
  return budget.is_number() ? fmt::format("{} ms", budget.to_number<double>()) : "-";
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

std::string budget_line(const Json& route) {
  if (member(route, "budget_ms").is_null()) return "";
  std::string verdict = member(route, "budget_met") == true ? "met" : "NOT MET";
  if (!member(route, "fastest_ms").is_null()) {
    verdict += ": no path can meet it, and the fastest takes " + shown_millis(route, "fastest_ms");
  }
  return fmt::format("budget: {}{}, {}\n", shown_budget(route),
                     member(route, "budget_from_subscriber") == true ? " (a subscriber's)" : "",
                     verdict);
}

std::string path_table(const Json& path) {
  std::vector<std::string> brokers;
  for (const Json& broker : elements(path, "brokers")) brokers.push_back(shown(broker));
  Cells hops;
  for (const Json& hop : elements(path, "hops")) {
    hops.push_back({"", fmt::format("{} -> {}", shown(hop, "from"), shown(hop, "to")),
                    shown_millis(hop, "latency_ms"), shown(hop, "state")});
    if (!member(hop, "share_ms").is_null())
      hops.back().push_back("share " + shown_millis(hop, "share_ms"));
  }
  const Json& role = member(path, "role");
  return fmt::format("{}, {}{}\n{}", fmt::join(brokers, " -> "), shown_millis(path, "latency_ms"),
                     role.is_null() || role == "first" ? "" : " (" + shown(role) + ")",
                     aligned(hops));
}

}  // namespace

std::string status_report(std::string_view json) {
  const Json status = boost::json::parse(json);
  return fmt::format("{}: {}, up {}, version {}\nclients: {}, subscriptions: {}\n\n{}\n{}{}",
                     shown(status, "name"), member(status, "ready") == true ? "ready" : "starting",
                     shown_uptime(member(status, "uptime_s")), shown(status, "version"),
                     shown(status, "clients"), shown(status, "subscriptions"), broker_table(status),
                     link_table(status),
                     latency_table(status) + store_table(status) + counter_table(status));
}

std::string route_report(std::string_view json) {
  const Json route = boost::json::parse(json);
  std::string text = fmt::format(
      "{} from {} to {}\nrouting: {}, delivery: {} ({})\n", shown(route, "topic"),
      shown(route, "from"), shown(route, "to"), shown(route, "routing"), shown(route, "delivery"),
      member(route, "pattern").is_null() ? "the defaults" : "set for " + shown(route, "pattern"));
  text += budget_line(route);
  for (const Json& path : elements(route, "paths")) text += '\n' + path_table(path);
  return fmt::format("{}\n{}\n", text, shown(route, "reason"));
}

std::string topics_report(std::string_view json) {
  const Json topics = boost::json::parse(json);
  Cells rows{{"PATTERN", "BUDGET", "ROUTING", "PATHS", "DELIVERY", "FROM"}};
  for (const Json& topic : topics.as_array()) {
    const char* const source = member(topic, "overridden") != true ? "the file"
                               : member(topic, "in_file") == true  ? "topic set, over the file"
                                                                   : "topic set";
    rows.push_back({shown(topic, "pattern"), shown_budget(topic), shown(topic, "routing"),
                    shown(topic, "paths"), shown_delivery(topic), source});
  }
  return rows.size() > 1 ? aligned(rows) : "No topic has a policy.\n";
}

std::string queries_report(std::string_view json) {
  const Json queries = boost::json::parse(json);
  Cells rows{{"NAME", "STATE", "BROKER", "BACKUP", "INTO", "IN/S", "OUT/S", "LAG", "MEMORY", "LATE",
              "UNREADABLE"}};
  std::string remarks;
  for (const Json& query : queries.as_array()) {
    std::vector<std::string> brokers;
    for (const Json& broker : elements(query, "brokers")) brokers.push_back(shown(broker));
    std::set<std::string> backups;
    for (const Json& part : elements(query, "parts")) backups.insert(shown(part, "backup"));
    const std::string name = shown(query, "name");
    rows.push_back({name, shown(query, "state"), fmt::to_string(fmt::join(brokers, ",")),
                    fmt::to_string(fmt::join(backups, ",")), shown(query, "into"),
                    shown(query, "rows_in_per_s"), shown(query, "rows_out_per_s"),
                    shown_millis(query, "lag_ms"), shown_bytes(query, "state_bytes"),
                    shown(query, "late"), shown(query, "unreadable")});
    for (const auto& [count, what] : {std::pair("future", "rows from the future left out"),
                                      {"oversized", "results too large to publish"},
                                      {"lost", "messages lost in gaps"}}) {
      if (member(query, count).is_number() && member(query, count) != 0)
        remarks += fmt::format("{}: {}: {}\n", name, what, shown(query, count));
    }
    for (const Json& site : elements(query, "waiting_for"))
      remarks += fmt::format("{}: it waits for {}, which cannot be reached\n", name, shown(site));
    if (member(query, "protected") == false && !backups.contains("-"))
      remarks += fmt::format("{}: its backup could not yet take over without a gap\n", name);
    if (!member(query, "error").is_null())
      remarks += fmt::format("{}: {}\n", name, shown(query, "error"));
  }
  if (rows.size() == 1) return "There are no queries.\n";
  return aligned(rows) + (remarks.empty() ? "" : '\n' + remarks);
}

std::string placement_report(std::string_view json) {
  const Json plan = boost::json::parse(json);
  const auto listed = [](const Json& object, std::string_view name) {
    std::vector<std::string> items;
    for (const Json& item : elements(object, name)) items.push_back(shown(item));
    return fmt::to_string(fmt::join(items, ", "));
  };
  std::string text;
  for (const Json& part : elements(plan, "parts")) {
    const bool whole = elements(plan, "parts").size() == 1;
    text += fmt::format(
        "\n{} on {}, because {}.\n  backup: {}\n  voters: {} (epoch {})\n",
        whole ? "It runs"
              : fmt::format("The part with partitions {} runs", listed(part, "partitions")),
        shown(part, "broker"), shown(part, "reason"),
        member(part, "backup").is_null() ? "none" : shown(part, "backup"), listed(part, "voters"),
        shown(part, "epoch"));
  }
  return text;
}

}  // namespace plait::cli
