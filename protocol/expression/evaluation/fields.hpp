// Reads the fields of one message at a time, doing no work until a field is asked for. The message
// must outlive the reads, and text that a read returns lasts until the next load.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "protocol/attributes.hpp"
#include "protocol/base/time.hpp"
#include "protocol/batch.hpp"
#include "protocol/expression/datum.hpp"
#include "protocol/expression/field.hpp"

namespace plait::protocol {

class JsonDocument;

class FieldReader {
 public:
  FieldReader();
  FieldReader(FieldReader&&) noexcept;
  FieldReader& operator=(FieldReader&&) noexcept;
  ~FieldReader();

  /// `taken` is when the first broker took the message.
  void load(const MessageView& message, WallTime taken) {
    message_ = message;
    taken_ = taken;
    attributes_decoded_ = false;
    payload_parsed_ = false;
    padded_ = false;
    failed_ = false;
  }
  /// The same, but the payload is not copied to be parsed.
  void load(const Batch& batch, std::size_t index) {
    load(batch.message(index), batch.taken());
    padded_ = true;
  }

  /// The attribute of that name if there is one, else the payload's field, else NULL. Of two
  /// attributes or keys with one name the last counts. `$time` is in Unix milliseconds.
  Datum read(const Field& field);

  /// Whether, since the load, a field was asked for that no attribute had and that the payload
  /// could not be read far enough for. A field that a readable payload lacks is no failure, and
  /// neither is one that a message of only attributes lacks.
  [[nodiscard]] bool failed() const { return failed_; }

  /// Parses it, unless that has been done.
  JsonDocument& payload();

  /// How many payloads have been parsed.
  [[nodiscard]] std::uint64_t parses() const { return parses_; }

 private:
  std::optional<Datum> find_attribute(std::string_view name);

  MessageView message_;
  WallTime taken_;
  bool attributes_decoded_ = false;
  bool payload_parsed_ = false;
  bool padded_ = false;
  bool failed_ = false;
  /// Sorted by name, the later of equals first.
  std::vector<Attribute> attributes_;
  std::unique_ptr<JsonDocument> payload_;
  std::uint64_t parses_ = 0;
};

}  // namespace plait::protocol
