// Parsers for Section::read that several tables use. Each throws InputError with the cause.
#pragma once

#include <span>
#include <string>

#include <boost/algorithm/string/predicate.hpp>
#include <fmt/core.h>

#include "protocol/errors.hpp"
#include "protocol/ids.hpp"
#include "protocol/text.hpp"
#include "protocol/topic.hpp"

namespace plait::config {

inline std::string parse_name(std::string_view text) {
  protocol::check_broker_name(text);
  return std::string(text);
}

inline std::string parse_pattern(std::string_view text) {
  protocol::check_pattern(text);
  return std::string(text);
}

/// `names` are in the order of the enumeration, and take any letter case.
template <class Enum>
Enum parse_choice(std::string_view kind, std::span<const std::string_view> names,
                  std::string_view text) {
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (boost::iequals(text, names[i])) return static_cast<Enum>(i);
  }
  throw protocol::InputError(fmt::format("unknown {} {}{}", kind, protocol::quote(text),
                                         protocol::suggestion(text, names)));
}

}  // namespace plait::config
