// How reports write a value that may be absent.
#pragma once

#include <boost/json/value.hpp>

#include "protocol/time.hpp"

namespace plait::broker::admin {

inline boost::json::value text_or_null(std::string_view text) {
  return text.empty() ? boost::json::value() : boost::json::value(text);
}

inline boost::json::value millis_or_null(Duration duration) {
  return duration == 0s ? boost::json::value() : boost::json::value(protocol::to_millis(duration));
}

}  // namespace plait::broker::admin
