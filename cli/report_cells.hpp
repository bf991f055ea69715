// The members of a broker's JSON answer, as cells of a table. One that is absent shows as a dash.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <boost/json/value.hpp>

namespace plait::cli {

using Json = boost::json::value;
using Cells = std::vector<std::vector<std::string>>;

/// Null, and empty, if there is none.
const Json& member(const Json& object, std::string_view name);
const boost::json::array& elements(const Json& object, std::string_view name);

std::string shown(const Json& value);
std::string shown(const Json& object, std::string_view name);
std::string shown_millis(const Json& object, std::string_view name);
std::string shown_bytes(const Json& object, std::string_view name);
std::string shown_share(const Json& object, std::string_view name);

}  // namespace plait::cli
