// A subscriber's question about the messages of a pattern: which of the fields that it names do
// they have, and which payloads can its filter not read? A filter stops such messages at their
// origin or in their log, so the question travels there, in a summary or in a fetch.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <wire_generated.h>

#include "protocol/base/bytes.hpp"
#include "protocol/base/limits.hpp"
#include "protocol/expression/field.hpp"

namespace plait::routing {

/// Different checks that one broker may have, the fields of one, and its size as text.
inline constexpr std::size_t max_field_checks = 256;
inline constexpr std::size_t max_checked_fields = 64;
inline constexpr std::size_t max_field_check_size = 8 * KiB;
/// How much of an unreadable payload is shown.
inline constexpr std::size_t shown_payload_size = 128;

/// A bit for each of a check's fields.
using FieldBits = std::uint64_t;

enum class CheckId : std::uint64_t { none };

struct FieldCheck {
  CheckId id{};
  std::string pattern;
  /// Attributes and paths into the payload.
  std::vector<protocol::Field> fields{};
  /// Those that the filter reads.
  FieldBits filtered = 0;
  /// Both are empty if the subscriber may read the whole pattern. Otherwise a topic counts only if
  /// it matches one of the first and none of the second.
  std::vector<std::string> allowed{};
  std::vector<std::string> denied{};

  /// Adds those that name a part of a message, as far as there is room, and returns their bits.
  FieldBits add(const std::vector<protocol::Field>& more);
  [[nodiscard]] FieldBits all() const;
  [[nodiscard]] bool admits(std::string_view topic) const;
  [[nodiscard]] bool fits() const;

  auto operator<=>(const FieldCheck&) const = default;
};

/// The answer to a check, over some messages.
struct FieldFindings {
  FieldBits seen = 0;
  /// Some message was readable, so a field that is not seen was missing from it.
  bool readable = false;
  /// For each field that is not seen, the nearest name in a sample. An empty path is none.
  std::vector<protocol::Field> nearest{};
  std::uint64_t unreadable = 0;
  /// Of the last unreadable message.
  std::string topic{};
  Bytes payload{};

  /// Returns whether `name` is the nearest so far to that field of the check.
  bool offer(const FieldCheck& check, std::size_t field, const protocol::Field& name);
  void merge(const FieldCheck& check, const FieldFindings& other);
};

wire::InterestT to_wire(const FieldCheck& check);
wire::FieldFindingsT to_wire(const FieldFindings& findings);
/// Nothing unless the entry is a well-formed check within the limits.
std::optional<FieldCheck> check_in(const wire::InterestT& entry);
FieldFindings from_wire(const wire::FieldFindingsT& findings);

}  // namespace plait::routing
