#include "broker/edge/hub/placed_queries.hpp"

#include <boost/json/parse.hpp>

#include "protocol/base/text.hpp"
#include "protocol/refusal.hpp"
#include "qos/control/assignment.hpp"
#include "query_layer/cluster/description.hpp"
#include "query_layer/cluster/field_report.hpp"

namespace plait::broker::edge {
namespace {

namespace json = boost::json;

constexpr Duration question_spacing = 250ms;
/// An older report is not given while a newer is awaited, which is for so long at most.
constexpr Duration report_lifetime = 1s;
constexpr std::size_t max_report_size = 16 * KiB;

std::string report_key(std::uint64_t query) {
  return qos::text_of(qos::whole_key(query));
}

/// Only the members that a query's report has, each of its type.
json::object believed(const json::object& told) {
  json::object report{{"state", "failed"},
                      {"waiting_for", json::array()},
                      {"clock_skew_ms", json::object()},
                      {"watermark", nullptr}};
  for (const char* state : {"running", "starting", "recovering"}) {
    if (told.contains("state") && told.at("state") == state) report["state"] = state;
  }
  for (const char* name : {"error", "watermark"}) {
    if (told.contains(name) && told.at(name).is_string())
      report[name] = protocol::printable(told.at(name).get_string());
  }
  for (const char* name : {"rows_in", "late", "unreadable", "future", "oversized", "lost",
                           "rows_out", "rows_in_per_s", "rows_out_per_s", "lag_ms", "logs",
                           "history_read_percent", "state_bytes", "shared_steps", "unstored"}) {
    const json::value* count = told.if_contains(name);
    report[name] =
        count != nullptr && count->is_int64() ? std::max<std::int64_t>(count->get_int64(), 0) : 0;
  }
  report["load"] =
      told.contains("load") && told.at("load").is_number() ? told.at("load") : json::value(0);
  query_layer::add_to_report(report, query_layer::notice_in(told));
  return report;
}

}  // namespace

std::string PlacedQueries::objection_to(const query_layer::Definition& definition) const {
  try {
    const query_layer::AccountPtr creator =
        client_.log_in(definition.user, definition.password_at == hub_.self().name);
    creator->require_publish(definition.into);
    for (const std::string& source : definition.sources) creator->require_subscribe(source);
    query::require_edge_rights(client_.rights_of_edge(definition.edge), definition);
  } catch (const protocol::Refusal& refusal) {
    return refusal.what();
  }
  return {};
}

std::set<BrokerId> PlacedQueries::refresh() {
  const std::uint64_t version = hub_.registry().version(query_layer::query_prefix) + 1;
  std::set<BrokerId> changed;
  if (std::exchange(followed_, version) == version) return changed;
  Table before = std::exchange(placed_, {});
  rejects_by_edge_.clear();
  for (const auto& [name, definition] : catalog_.all()) {
    if (definition.edge.empty()) continue;
    Placed placed{definition, objection_to(definition)};
    if (placed.objection.empty())
      rejects_by_edge_.emplace(definition.edge, definition.rejects_topic());
    auto old = before.extract(definition.id);
    if (old && old.mapped().objection == placed.objection &&
        old.mapped().definition.begun == definition.begun) {
      placed_.insert(std::move(old));
    } else {
      changed.insert(protocol::broker_id(definition.edge));
      placed_.emplace(definition.id, std::move(placed));
    }
  }
  for (const auto& [id, gone] : before) changed.insert(protocol::broker_id(gone.definition.edge));
  return changed;
}

RightsPtr PlacedQueries::rights_of(const std::string& edge) const {
  Rights rights = client_.rights_of_edge(edge);
  for (auto [at, end] = rejects_by_edge_.equal_range(edge); at != end; ++at)
    rights.allow_reserved(at->second);
  return std::make_shared<const Rights>(std::move(rights));
}

void PlacedQueries::add_reports(json::object& reports, std::string_view name,
                                const std::function<EdgeLink*(BrokerId)>& served, Instant now) {
  for (auto& [id, placed] : placed_) {
    if (!name.empty() && placed.definition.name != name) continue;
    EdgeLink* link = served(protocol::broker_id(placed.definition.edge));
    if (link == nullptr) continue;
    if (!placed.objection.empty()) {
      reports[report_key(id)] = {{"state", "failed"}, {"error", placed.objection}};
      continue;
    }
    if (now >= placed.asked_at + question_spacing) {
      // A question that has long been forgotten says nothing of the edge.
      const bool anew = now >= placed.asked_at + (4 * report_lifetime);
      placed.awaited_since = anew ? now : std::min(placed.awaited_since, now);
      placed.asked_at = now;
      link->send_note(wire::HostQueryT{
          .request_id = id,
          .name = std::string(query_layer::guest_prefix) + placed.definition.name});
    }
    json::object report =
        placed.report.empty() ? json::object{{"state", "starting"}} : placed.report;
    if (now >= placed.reported_at + report_lifetime && placed.awaited_since > now - report_lifetime)
      report[query_layer::awaited_member] = true;
    reports[report_key(id)] = std::move(report);
  }
}

void PlacedQueries::handle(EdgeLink& from, const wire::HostAnswerT& answer, Instant now) {
  const auto found = placed_.find(answer.request_id);
  if (found == placed_.end() || found->second.definition.edge != from.name ||
      answer.reports.size() > max_report_size)
    return;
  from.spend(50us + (20ns * static_cast<int>(answer.reports.size())));
  json::error_code error;
  const json::value told = json::parse(answer.reports, error);
  const json::value* report =
      told.is_object() ? told.get_object().if_contains(report_key(found->first)) : nullptr;
  Placed& placed = found->second;
  placed.report =
      report != nullptr && report->is_object() ? believed(report->get_object()) : json::object();
  placed.reported_at = now;
  placed.awaited_since = never;
}

}  // namespace plait::broker::edge
