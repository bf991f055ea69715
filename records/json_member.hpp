// A value of a JSON record, as text for a topic.
#pragma once

#include <string>
#include <string_view>

namespace plait::records {

/// The string, the number as it is spelled, or `true` or `false`. It is empty if the member is null
/// or missing. A name with dots may lead into nested objects, and letter case counts only between
/// members that differ in nothing else. Throws InputError, without a place, if the record is no
/// JSON object, or the member is an object or an array.
std::string member_text(std::string_view record, std::string_view name);

}  // namespace plait::records
