#include "query_layer/cluster/field_report.hpp"

#include "protocol/base/text.hpp"
#include "query_layer/sql/spelling.hpp"
#include "records/report_json.hpp"

namespace plait::query_layer {
namespace {

std::string text_member(const boost::json::value& object, std::string_view name) {
  const boost::json::value* value =
      object.is_object() ? object.get_object().if_contains(name) : nullptr;
  return value != nullptr && value->is_string() ? std::string(value->get_string()) : "";
}

/// JSON holds only UTF-8.
std::string escaped_unless_utf8(const std::string& bytes) {
  return protocol::is_utf8(bytes) ? bytes : protocol::printable(bytes);
}

}  // namespace

std::vector<protocol::Field> fields_read_by(const Scan& scan) {
  std::vector<protocol::Field> fields = scan.fields;
  for (const FilterPtr& expression : {scan.filter, scan.clock}) {
    if (expression) std::ranges::copy(expression->fields(), std::back_inserter(fields));
  }
  return fields;
}

wire::FieldNoticeT notice_of(const routing::FieldCheck& check,
                             const routing::FieldFindings& findings) {
  wire::FieldNoticeT notice;
  for (std::size_t at = 0; findings.readable && at < check.fields.size(); ++at) {
    if ((findings.seen >> at & 1U) != 0) continue;
    const bool has_nearest = at < findings.nearest.size() && !findings.nearest[at].path.empty();
    notice.unknown.push_back(
        {.name = spell(check.fields[at]),
         .nearest = has_nearest ? escaped_unless_utf8(spell(findings.nearest[at])) : ""});
  }
  if (findings.unreadable == 0) return notice;
  notice.unreadable = findings.unreadable;
  notice.topic = escaped_unless_utf8(findings.topic);
  notice.payload = escaped_unless_utf8(findings.payload);
  return notice;
}

void add_to_report(boost::json::object& report, const wire::FieldNoticeT& notice) {
  boost::json::array& unknown =
      report.emplace("unknown_fields", boost::json::array()).first->value().as_array();
  for (const wire::UnknownFieldT& field : notice.unknown) {
    boost::json::value entry = boost::json::object{
        {"name", field.name}, {"nearest", records::text_or_null(field.nearest)}};
    if (std::ranges::count(unknown, entry) == 0) unknown.push_back(std::move(entry));
  }
  const std::uint64_t count = notice_in(report).unreadable + notice.unreadable;
  boost::json::value& unreadable = report["unreadable_payloads"];
  if (notice.unreadable == 0) return;
  unreadable =
      boost::json::object{{"count", count}, {"topic", notice.topic}, {"payload", notice.payload}};
}

wire::FieldNoticeT notice_in(const boost::json::object& report) {
  wire::FieldNoticeT notice;
  if (const auto* unknown = report.if_contains("unknown_fields");
      unknown != nullptr && unknown->is_array()) {
    for (const boost::json::value& field : unknown->get_array()) {
      notice.unknown.push_back(
          {.name = text_member(field, "name"), .nearest = text_member(field, "nearest")});
    }
  }
  const auto* unreadable = report.if_contains("unreadable_payloads");
  if (unreadable == nullptr || !unreadable->is_object()) return notice;
  if (const auto* count = unreadable->get_object().if_contains("count")) {
    boost::json::error_code error;
    notice.unreadable = count->to_number<std::uint64_t>(error);
  }
  notice.topic = text_member(*unreadable, "topic");
  notice.payload = text_member(*unreadable, "payload");
  return notice;
}

}  // namespace plait::query_layer
