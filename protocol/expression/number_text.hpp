// Numbers as programs and people write them.
#pragma once

#include "protocol/expression/datum.hpp"

namespace plait::protocol {

/// A decimal number, perhaps between blanks, with "+" or U+2212, with its thousands grouped, or
/// with a decimal comma. NULL for other text, and for what has two readings, such as "1,234".
Datum spelled_number(std::string_view text);

/// Whether it is only digits, after a "-" if it has one.
bool spells_integer(std::string_view text);

}  // namespace plait::protocol
