#include "routing/fields/field_check.hpp"

#include <algorithm>

#include "protocol/topic.hpp"
#include "routing/fields/field_names.hpp"

namespace plait::routing {
namespace {

std::vector<wire::FieldPathT> paths_of(const std::vector<protocol::Field>& fields) {
  std::vector<wire::FieldPathT> paths(fields.size());
  for (std::size_t at = 0; at < fields.size(); ++at) {
    for (const protocol::Field::Step& step : fields[at].path) {
      const auto* key = std::get_if<std::string>(&step);
      paths[at].steps.push_back(key != nullptr
                                    ? wire::FieldStepT{.key = *key}
                                    : wire::FieldStepT{.index = std::get<std::uint32_t>(step)});
    }
  }
  return paths;
}

/// On the wire a path's first key tells its source.
protocol::Field::Source source_of(const protocol::Field& field) {
  return !field.path.empty() && std::get<std::string>(field.path.front()) == protocol::payload_name
             ? protocol::Field::Source::payload
             : protocol::Field::Source::message;
}

/// A path that does not start with a key becomes empty.
std::vector<protocol::Field> fields_of(const std::vector<wire::FieldPathT>& paths) {
  std::vector<protocol::Field> fields(std::min(paths.size(), max_checked_fields));
  for (std::size_t at = 0; at < fields.size(); ++at) {
    for (const wire::FieldStepT& step : paths[at].steps) {
      if (step.index < 0) {
        fields[at].path.emplace_back(step.key);
      } else if (fields[at].path.empty()) {
        break;
      } else {
        fields[at].path.emplace_back(static_cast<std::uint32_t>(step.index));
      }
    }
    fields[at].source = source_of(fields[at]);
  }
  return fields;
}

}  // namespace

FieldBits FieldCheck::add(const std::vector<protocol::Field>& more) {
  FieldBits bits = 0;
  for (const protocol::Field& field : more) {
    if (field.path.empty() || field.source != source_of(field) || field.steps_in_payload().empty())
      continue;
    const auto at = static_cast<std::size_t>(std::ranges::find(fields, field) - fields.begin());
    if (at == max_checked_fields) continue;
    if (at == fields.size()) fields.push_back(field);
    bits |= FieldBits{1} << at;
  }
  return bits;
}

FieldBits FieldCheck::all() const {
  return fields.empty() ? 0 : ~FieldBits{0} >> (max_checked_fields - fields.size());
}

bool FieldCheck::admits(std::string_view topic) const {
  const auto has_topic = [&](const std::string& rule) { return protocol::matches(rule, topic); };
  return (allowed.empty() || std::ranges::any_of(allowed, has_topic)) &&
         std::ranges::none_of(denied, has_topic);
}

bool FieldCheck::fits() const {
  constexpr std::size_t per_item = 16;
  std::size_t size = pattern.size();
  for (const auto* rules : {&allowed, &denied}) {
    for (const std::string& rule : *rules) size += per_item + rule.size();
  }
  for (const protocol::Field& field : fields) {
    for (const protocol::Field::Step& step : field.path) {
      const auto* key = std::get_if<std::string>(&step);
      size += per_item + (key != nullptr ? key->size() : 0);
    }
  }
  return size <= max_field_check_size;
}

bool FieldFindings::offer(const FieldCheck& check, std::size_t field, const protocol::Field& name) {
  nearest.resize(check.fields.size());
  const protocol::Field& wanted = check.fields[field];
  protocol::Field& held = nearest[field];
  if (name.path.empty() || name == held ||
      (!held.path.empty() && name_distance(wanted, name) >= name_distance(wanted, held)))
    return false;
  held = name;
  return true;
}

void FieldFindings::merge(const FieldCheck& check, const FieldFindings& other) {
  seen |= other.seen & check.all();
  readable = readable || other.readable;
  for (std::size_t at = 0; at < std::min(other.nearest.size(), check.fields.size()); ++at)
    offer(check, at, other.nearest[at]);
  if (other.unreadable == 0) return;
  unreadable += other.unreadable;
  topic = other.topic;
  payload = other.payload;
}

wire::InterestT to_wire(const FieldCheck& check) {
  return {.pattern = check.pattern,
          .check = {{.id = static_cast<std::uint64_t>(check.id),
                     .fields = paths_of(check.fields),
                     .filtered = check.filtered,
                     .allowed = check.allowed,
                     .denied = check.denied}}};
}

wire::FieldFindingsT to_wire(const FieldFindings& findings) {
  return {.seen = findings.seen,
          .readable = findings.readable,
          .nearest = paths_of(findings.nearest),
          .unreadable = findings.unreadable,
          .topic = findings.topic,
          .payload = findings.payload};
}

std::optional<FieldCheck> check_in(const wire::InterestT& entry) {
  if (entry.check.empty()) return std::nullopt;
  const wire::FieldCheckT& sent = entry.check.front();
  FieldCheck check{CheckId{sent.id}, entry.pattern, fields_of(sent.fields),
                   sent.filtered,    sent.allowed,  sent.denied};
  const auto is_empty = [](const protocol::Field& field) { return field.path.empty(); };
  if (!check.fits() || std::ranges::any_of(check.fields, is_empty)) return std::nullopt;
  try {
    std::ranges::for_each(check.allowed, protocol::check_pattern);
    std::ranges::for_each(check.denied, protocol::check_pattern);
  } catch (const protocol::InputError&) {
    return std::nullopt;
  }
  check.filtered &= check.all();
  return check;
}

FieldFindings from_wire(const wire::FieldFindingsT& findings) {
  FieldFindings read{findings.seen,
                     findings.readable,
                     fields_of(findings.nearest),
                     findings.unreadable,
                     findings.topic.substr(0, protocol::max_topic_size),
                     findings.payload.substr(0, shown_payload_size)};
  for (protocol::Field& name : read.nearest) {
    if (!is_short_name(name)) name = {};
  }
  return read;
}

}  // namespace plait::routing
