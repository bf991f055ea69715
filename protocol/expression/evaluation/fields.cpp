#include "protocol/expression/evaluation/fields.hpp"

#include "protocol/expression/evaluation/json_document.hpp"

namespace plait::protocol {

FieldReader::FieldReader() = default;
FieldReader::FieldReader(FieldReader&&) noexcept = default;
FieldReader& FieldReader::operator=(FieldReader&&) noexcept = default;
FieldReader::~FieldReader() = default;

Datum FieldReader::read(const Field& field) {
  if (field.source == Field::Source::topic) return message_.topic;
  if (field.source == Field::Source::time) return Integer(taken_.time_since_epoch() / 1ms);
  if (field.source == Field::Source::amends) {
    return (message_.retain && message_.payload.empty()) ||
           (!message_.attributes.empty() && find_attribute(replaces_attribute));
  }
  if (field.source == Field::Source::retained) return message_.retain;
  if (field.source == Field::Source::unreadable)
    return message_.attributes.empty() && !message_.payload.empty() && !payload().is_object();
  if (field.source == Field::Source::message && field.path.size() == 1 &&
      !message_.attributes.empty()) {
    if (const auto found = find_attribute(std::get<std::string>(field.path[0]))) return *found;
  }
  const Datum value = payload().find(field.steps_in_payload());
  if (is_null(value) && (!message_.payload.empty() || message_.attributes.empty()))
    failed_ = failed_ || !payload_->reaches(field.steps_in_payload());
  return value;
}

JsonDocument& FieldReader::payload() {
  if (!payload_parsed_) {
    if (!payload_) payload_ = std::make_unique<JsonDocument>();
    payload_->parse(message_.payload, padded_);
    payload_parsed_ = true;
    ++parses_;
  }
  return *payload_;
}

std::optional<Datum> FieldReader::find_attribute(std::string_view name) {
  if (!attributes_decoded_) {
    attributes_.clear();
    AttributeReader reader(message_.attributes);
    while (const auto attribute = reader.next()) attributes_.push_back(*attribute);
    // The names point into one buffer, so their addresses give their order in the message.
    std::ranges::sort(attributes_, [](const Attribute& a, const Attribute& b) {
      return a.name != b.name ? a.name < b.name : a.name.data() > b.name.data();
    });
    attributes_decoded_ = true;
  }
  const auto found = std::ranges::lower_bound(attributes_, name, {}, &Attribute::name);
  if (found == attributes_.end() || found->name != name) return std::nullopt;
  return from_attribute(found->value);
}

}  // namespace plait::protocol
