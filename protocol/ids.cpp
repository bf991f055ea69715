#include "protocol/ids.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <xxhash.h>

#include "protocol/errors.hpp"
#include "protocol/limits.hpp"
#include "protocol/text.hpp"

namespace plait::protocol {

std::uint64_t stable_hash(std::string_view text) {
  return XXH3_64bits(text.data(), text.size());
}

BrokerId broker_id(std::string_view name) {
  return BrokerId{stable_hash(name)};
}

void check_broker_name(std::string_view name) {
  const auto allowed = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '-' ||
           c == '_' || c == '.';
  };
  if (name.empty() || name.size() > max_name_size || !std::ranges::all_of(name, allowed)) {
    throw InputError(
        fmt::format("{} is no broker name: use 1 to {} letters, digits, '-', '_' or '.'",
                    quote(name), max_name_size));
  }
}

}  // namespace plait::protocol
