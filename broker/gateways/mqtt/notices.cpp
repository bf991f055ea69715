#include "broker/gateways/mqtt/notices.hpp"

#include "protocol/base/time.hpp"
#include "query_layer/cluster/field_report.hpp"
#include "records/report_json.hpp"

namespace plait::broker::mqtt {

namespace json = boost::json;

std::string describe(std::string_view filter, const wire::GapT& gap) {
  return records::json_text(
      json::object{{"notice", "gap"},
                   {"filter", filter},
                   {"cause", EnumNameGapCause(gap.cause)},
                   {"count", gap.count == 0 ? json::value() : json::value(gap.count)},
                   {"origin", records::text_or_null(gap.origin)}});
}

std::string describe(std::string_view filter, const wire::BudgetNoticeT& notice) {
  const auto millis = [](std::uint32_t micros) {
    return protocol::to_millis(protocol::from_micros(micros));
  };
  return records::json_text(json::object{{"notice", "budget"},
                                         {"filter", filter},
                                         {"origin", notice.origin},
                                         {"met", notice.met},
                                         {"budget_ms", millis(notice.budget_us)},
                                         {"fastest_ms", millis(notice.fastest_us)}});
}

std::vector<std::string> describe(std::string_view filter, const wire::FieldNoticeT& notice) {
  std::vector<std::string> texts;
  if (!notice.unknown.empty()) {
    json::object report;
    query_layer::add_to_report(report, notice);
    texts.push_back(records::json_text(json::object{{"notice", "unknown_fields"},
                                                    {"filter", filter},
                                                    {"fields", report.at("unknown_fields")}}));
  }
  if (notice.unreadable > 0) {
    texts.push_back(records::json_text(json::object{{"notice", "unreadable"},
                                                    {"filter", filter},
                                                    {"count", notice.unreadable},
                                                    {"topic", notice.topic},
                                                    {"payload", notice.payload}}));
  }
  return texts;
}

std::string describe_revoked(std::string_view filter, std::string_view reason) {
  return records::json_text(
      json::object{{"notice", "revoked"}, {"filter", filter}, {"reason", reason}});
}

std::string describe_partial(std::string_view filter, const std::vector<std::string>& unreachable) {
  return records::json_text(
      json::object{{"notice", "partial"},
                   {"filter", filter},
                   {"unreachable", json::array(unreachable.begin(), unreachable.end())}});
}

std::string describe_refused(std::string_view reason) {
  return records::json_text(json::object{{"notice", "refused"}, {"reason", reason}});
}

std::string describe_too_large(std::string_view topic) {
  return records::json_text(json::object{{"notice", "too_large"}, {"topic", topic}});
}

}  // namespace plait::broker::mqtt
