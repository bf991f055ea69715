// The members of a broker's JSON answer, as cells of a table. One that is absent shows as a dash.
#pragma once

#include <string>
#include <string_view>

#include <boost/json/value.hpp>

namespace plait::cli {

using Json = boost::json::value;

/// For a missing member these give null and an empty array.
const Json& member(const Json& object, std::string_view name);
const boost::json::array& elements(const Json& object, std::string_view name);

std::string shown(const Json& value);
std::string shown(const Json& object, std::string_view name);
std::string shown_list(const Json& object, std::string_view name, std::string_view separator);
std::string shown_millis(const Json& object, std::string_view name);
std::string shown_bytes(const Json& object, std::string_view name);
std::string shown_bit_rate(const Json& object, std::string_view name);
std::string shown_share(const Json& object, std::string_view name);
/// Shows the member `budget_ms`.
std::string shown_budget(const Json& object);

}  // namespace plait::cli
