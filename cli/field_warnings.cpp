#include "cli/field_warnings.hpp"

#include <utility>

#include "cli/output.hpp"
#include "protocol/field_notice.hpp"
#include "query_layer/cluster/field_report.hpp"

namespace plait::cli {
namespace {

routing::FieldCheck field_check_of(const query_layer::Step& plan) {
  routing::FieldCheck check;
  for (const query_layer::Scan* scan : query_layer::scans_of(plan))
    check.add(query_layer::fields_read_by(*scan));
  return check;
}

}  // namespace

std::vector<std::string> field_warnings(const boost::json::value& query) {
  return NewFieldWarnings().of(query);
}

std::vector<std::string> NewFieldWarnings::of(const boost::json::value& query) {
  if (!query.is_object()) return {};
  wire::FieldNoticeT notice = query_layer::notice_in(query.get_object());
  if (!notice.unknown.empty() && std::exchange(told_unknown_, true)) notice.unknown.clear();
  if (notice.unreadable > 0 && std::exchange(told_unreadable_, true)) notice.unreadable = 0;
  return protocol::sentences_of(notice);
}

FileFields::FileFields(const query_layer::Step& plan) : survey_(field_check_of(plan)) {}

void FileFields::observe(const protocol::MessageView& row) {
  if (survey_.missing() == 0) return;
  if (due_ == never) due_ = std::chrono::steady_clock::now() + 2s;
  fields_.load(row, {});
  survey_.observe(row, fields_);
}

void FileFields::tell_unknown() {
  if (told_) return;
  for (const std::string& sentence :
       protocol::sentences_of(query_layer::notice_of(survey_.check(), survey_.take_findings()))) {
    tell(sentence);
    told_ = true;
  }
}

void FileFields::tell_unknown_if_due() {
  if (survey_.missing() != 0 && std::chrono::steady_clock::now() >= due_) tell_unknown();
}

}  // namespace plait::cli
