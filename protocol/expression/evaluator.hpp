// Runs a bound expression on one row, in three-valued logic. No row can make it fail.
#pragma once

#include "protocol/expression/term.hpp"

namespace plait::protocol {

class Row {
 public:
  virtual ~Row() = default;

  /// Text must last as long as the result of the evaluation is used.
  virtual Datum column(std::uint32_t index) = 0;
};

/// Text in the result points into the term, the row or the scratch.
Datum evaluate(const Term& term, Row& row, Scratch& scratch);

}  // namespace plait::protocol
