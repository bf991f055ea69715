#include <boost/json/parse.hpp>
#include <fmt/format.h>

#include "cli/output.hpp"
#include "cli/report_cells.hpp"
#include "cli/reports.hpp"

namespace plait::cli {
namespace {

std::string shown_delivery(const Json& topic) {
  if (member(topic, "delivery") != "durable") return shown(topic, "delivery");
  std::string text = "durable";
  if (!member(topic, "retention").is_null()) text += ", " + shown(topic, "retention");
  if (!member(topic, "retention_size").is_null())
    text += ", " + shown_bytes(topic, "retention_size");
  return member(topic, "copies") == 1 ? text
                                      : fmt::format("{}, {} copies", text, shown(topic, "copies"));
}

}  // namespace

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

}  // namespace plait::cli
