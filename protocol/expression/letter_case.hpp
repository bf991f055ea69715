// Unicode's letter case, whatever the locale. Text is valid UTF-8.
#pragma once

#include <string>
#include <string_view>

namespace plait::protocol {

std::string upper_case(std::string_view text);
std::string lower_case(std::string_view text);

}  // namespace plait::protocol
