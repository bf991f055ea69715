// The part of a filter that an index can use, in disjunctive normal form: a message that the filter
// accepts passes every test of some clause. What does not fit that shape is left out, which lets
// more messages through but never fewer.
#pragma once

#include <span>
#include <vector>

#include "protocol/expression/filter.hpp"

namespace plait::routing {

/// Borrows from the filter.
struct FieldTest {
  const protocol::Field* field = nullptr;
  /// If there are any, the field equals one of them. Otherwise the test is a range.
  std::span<const protocol::Constant> values;
  /// Inclusive, and NULL where open. Both numbers or both text.
  protocol::Datum low;
  protocol::Datum high;
  /// Whether the range also takes in all text that starts with `high`.
  bool prefix = false;
  /// In place of the field, what equals one of the values.
  const protocol::Term* formula = nullptr;

  [[nodiscard]] bool is_range() const { return values.empty(); }
  [[nodiscard]] bool is_text_range() const {
    return protocol::is_text(low) || protocol::is_text(high);
  }
};

using Clause = std::vector<FieldTest>;

/// At least one. A clause without tests passes everything.
std::vector<Clause> clauses_of(const protocol::Filter& filter);

}  // namespace plait::routing
