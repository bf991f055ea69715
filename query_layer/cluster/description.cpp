#include "query_layer/cluster/description.hpp"

#include "query_layer/recovery/series.hpp"
#include "records/report_json.hpp"

namespace plait::query_layer {
namespace {

/// A query is in the last of these that any of its parts is in.
constexpr auto states = std::to_array<std::string_view>(
    {"running", "starting", "recovering", "waiting", "unreachable", "failed"});

/// For a part whose owner has not reported on it.
boost::json::object presumed(const qos::Membership& membership, const Assignment& assignment) {
  if (membership.up(assignment.owner))
    return {{"state", assignment.term == 1 ? "starting" : "recovering"}};
  if (membership.can_decide(assignment)) return {{"state", "recovering"}, {"protected", false}};
  return {{"state", "unreachable"},
          {"protected", false},
          {"error", "its broker cannot be reached, nor enough of its voters to move it"}};
}

boost::json::object presumed_at_edge(const Definition& definition) {
  return {{"state", "unreachable"},
          {"error", fmt::format("it runs at edge {}, which cannot be reached", definition.edge)}};
}

/// Makes `total` the figure of two parts together.
void combine(std::string_view member, boost::json::value& total, const boost::json::value& part) {
  if (member == "state" && part.is_string()) {
    const auto rank = [](const boost::json::value& state) {
      return std::ranges::find(states, std::string_view(state.get_string()));
    };
    if (!total.is_string() || rank(part) > rank(total)) total = part;
  } else if (total.is_number() && part.is_number()) {
    const auto a = total.to_number<double>();
    const auto b = part.to_number<double>();
    if (member == "load") {
      total = records::rounded(a + b);
    } else if (member != "lag_ms" && member != "logs" && member != "history_read_percent") {
      total = std::llround(a + b);
    } else if ((b > a) != (member == "history_read_percent")) {
      total = part;
    }
  } else if (total.is_object() && part.is_object()) {
    for (const auto& each : part.get_object()) total.get_object().insert(each);
  } else if (total.is_bool() && part.is_bool()) {
    total = total.get_bool() && part.get_bool();
  } else if (total.is_null() || (total.is_array() && total.get_array().empty()) ||
             (member == "watermark" && total.is_string() && part.is_string() &&
              part.get_string() < total.get_string())) {
    total = part;
  }
}

}  // namespace

boost::json::array describe_parts(const qos::Membership& membership,
                                  const qos::Ownership& ownership, const Definition& definition) {
  boost::json::array parts;
  std::vector<const Assignment*> assignments = ownership.of(definition.id);
  const Assignment at_edge{.key = qos::whole_key(definition.id),
                           .epoch = 1,
                           .reason = definition.on.empty() ? "that edge owns its topics"
                                                           : "it was asked to start there"};
  if (assignments.empty() && !definition.edge.empty()) assignments = {&at_edge};
  for (const Assignment* assignment : assignments) {
    boost::json::array partitions;
    for (std::size_t at = assignment->key.index(); at < protocol::partitions;
         at += assignment->key.of())
      partitions.emplace_back(at);
    boost::json::array voters;
    for (const control::Voter& voter : assignment->voters)
      voters.emplace_back(membership.name_of({voter.broker(), {}}));
    boost::json::value backup;
    if (assignment->backup != Instance()) backup = membership.name_of(assignment->backup);
    parts.push_back({{"partitions", partitions},
                     {"broker", assignment == &at_edge ? definition.edge
                                                       : membership.name_of_owner(*assignment)},
                     {"backup", backup},
                     {"reason", assignment->reason},
                     {"epoch", assignment->epoch},
                     {"voters", voters}});
  }
  return parts;
}

boost::json::object describe_query(const qos::Membership& membership,
                                   const qos::Ownership& ownership, std::string_view name,
                                   const Definition& definition,
                                   const boost::json::object& reports) {
  boost::json::object figures;
  boost::json::array brokers;
  for (const Assignment* assignment : ownership.of(definition.id)) {
    if (const boost::json::value owner(membership.name_of_owner(*assignment));
        std::ranges::count(brokers, owner) == 0)
      brokers.push_back(owner);
    const boost::json::value* report = reports.if_contains(qos::text_of(assignment->key));
    for (const auto& [member, value] :
         report != nullptr ? report->get_object() : presumed(membership, *assignment))
      combine(member, figures[member], value);
  }
  if (brokers.empty() && !definition.edge.empty()) {
    brokers.emplace_back(definition.edge);
    const boost::json::value* report =
        reports.if_contains(qos::text_of(qos::whole_key(definition.id)));
    figures = report != nullptr ? report->get_object() : presumed_at_edge(definition);
    figures.erase(awaited_member);
  }
  boost::json::object description{
      {"name", name},
      {"state", "starting"},
      {"brokers", brokers},
      {"into", definition.into},
      {"sql", definition.sql},
      {"user", definition.user},
      {"lateness", protocol::format_duration(definition.time.lateness)},
      {"idle", protocol::format_duration(definition.time.idle)},
      {"corrections", protocol::format_duration(definition.time.corrections)},
      {"error", nullptr},
      {"protected", false},
      {"parts", describe_parts(membership, ownership, definition)}};
  for (const auto& [member, value] : figures) description[member] = value;
  return description;
}

}  // namespace plait::query_layer
