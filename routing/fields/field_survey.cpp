#include "routing/fields/field_survey.hpp"

#include <bit>

#include "protocol/expression/evaluation/json_document.hpp"
#include "routing/fields/field_names.hpp"

namespace plait::routing {
namespace {

/// After these first messages, the sample takes those whose number is a power of two.
constexpr std::uint64_t sampled_at_first = 16;
/// The missing fields of one check that get a nearest name.
constexpr std::size_t max_suggestions = 8;
/// Bounds the comparisons for each byte of a payload.
constexpr std::size_t sought_key_size = 15;

bool has_attribute(ByteView attributes, const protocol::Field& field) {
  if (field.path.size() != 1) return false;
  protocol::AttributeReader reader(attributes);
  while (const auto attribute = reader.next()) {
    if (attribute->name == std::get<std::string>(field.path.front())) return true;
  }
  return false;
}

/// A JSON null counts as a value.
bool payload_has(protocol::FieldReader& fields, const protocol::Field& field) {
  return !protocol::is_null(fields.read(field)) ||
         !fields.payload().spell(field.steps_in_payload()).empty();
}

bool is_within_reach(protocol::FieldReader& fields, const protocol::Field& field) {
  return fields.payload().reaches(field.steps_in_payload());
}

}  // namespace

FieldSurvey::FieldSurvey(FieldCheck check, FieldBits seen)
    : check_(std::move(check)), keys_(check_.fields.size()), findings_{.seen = seen} {
  for (std::size_t at = 0; at < keys_.size(); ++at) {
    for (const protocol::Field::Step& step : check_.fields[at].steps_in_payload()) {
      if (const auto* key = std::get_if<std::string>(&step))
        keys_[at] = key->substr(key->size() - std::min(key->size(), sought_key_size)) + '"';
    }
  }
}

bool FieldSurvey::observe(const protocol::MessageView& message, protocol::FieldReader& fields) {
  const FieldBits sought = missing();
  if (sought == 0 || !check_.admits(message.topic)) return false;
  ++searched_;
  const bool sampled = searched_ <= sampled_at_first || std::has_single_bit(searched_);
  for (FieldBits rest = sought; rest != 0; rest &= rest - 1) {
    const auto at = static_cast<std::size_t>(std::countr_zero(rest));
    const protocol::Field& field = check_.fields[at];
    const bool has_key = message.payload.find(keys_[at]) != ByteView::npos;
    // An escape can spell a key in other bytes, and a key may lie beyond a fault.
    const bool parse = sampled || has_key || message.payload.find('\\') != ByteView::npos;
    if (has_attribute(message.attributes, field) || (parse && payload_has(fields, field)) ||
        (has_key && fields.payload().lossy() && !is_within_reach(fields, field)))
      findings_.seen |= FieldBits{1} << at;
  }
  const bool learnt = sampled && missing() != 0 && sample(message, fields);
  return learnt || missing() != sought;
}

bool FieldSurvey::sample(const protocol::MessageView& message, protocol::FieldReader& fields) {
  const protocol::Field& first =
      check_.fields[static_cast<std::size_t>(std::countr_zero(missing()))];
  if (message.attributes.empty() && !is_within_reach(fields, first)) return false;
  bool changed = !std::exchange(findings_.readable, true);
  const std::vector<protocol::Field> names = names_in(message, fields);
  FieldBits rest = missing();
  for (std::size_t count = 0; rest != 0 && count < max_suggestions; ++count, rest &= rest - 1) {
    const auto at = static_cast<std::size_t>(std::countr_zero(rest));
    const auto distance = [&](const protocol::Field& name) {
      return name_distance(check_.fields[at], name);
    };
    std::pair<std::size_t, const protocol::Field*> nearest{SIZE_MAX, nullptr};
    for (const protocol::Field& name : names) nearest = std::min(nearest, {distance(name), &name});
    if (nearest.second != nullptr && findings_.offer(check_, at, *nearest.second)) changed = true;
  }
  return changed;
}

bool FieldSurvey::observe_failure(const protocol::MessageView& message,
                                  protocol::FieldReader& fields) {
  if (message.payload.empty() || !check_.admits(message.topic)) return false;
  for (FieldBits rest = check_.filtered; rest != 0; rest &= rest - 1) {
    const protocol::Field& field = check_.fields[static_cast<std::size_t>(std::countr_zero(rest))];
    if (has_attribute(message.attributes, field) || is_within_reach(fields, field)) continue;
    ++findings_.unreadable;
    findings_.topic = message.topic;
    findings_.payload = message.payload.substr(0, shown_payload_size);
    return true;
  }
  return false;
}

FieldFindings FieldSurvey::take_findings() {
  FieldFindings taken = findings_;
  findings_.unreadable = 0;
  findings_.topic.clear();
  findings_.payload.clear();
  return taken;
}

}  // namespace plait::routing
