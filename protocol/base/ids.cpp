#include "protocol/base/ids.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>
#include <openssl/sha.h>
#include <xxhash.h>

#include "protocol/base/bytes.hpp"
#include "protocol/base/errors.hpp"
#include "protocol/base/limits.hpp"
#include "protocol/base/text.hpp"

namespace plait::protocol {
namespace {

void check_level_name(std::string_view kind, std::string_view name) {
  constexpr std::size_t longest = 256;
  const auto forbidden = [](unsigned char c) {
    return c < ' ' || c == '/' || c == '+' || c == '#';
  };
  if (name.empty() || name.size() > longest || !is_utf8(name) ||
      std::ranges::any_of(name, forbidden)) {
    throw InputError(
        fmt::format("{} is no {} name: use 1 to {} bytes of text without '/', '+' or '#'",
                    quote(name), kind, longest));
  }
}

}  // namespace

std::uint64_t stable_hash(std::string_view text) {
  return XXH3_64bits(text.data(), text.size());
}

BrokerId broker_id(std::string_view name) {
  return BrokerId{stable_hash(name)};
}

BrokerId hubs_id() {
  static const BrokerId id = broker_id(hubs_name);
  return id;
}

PublisherId publisher_with(std::uint64_t secret) {
  Bytes text;
  store(text, secret);
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  const ByteView bytes(reinterpret_cast<const char*>(digest.data()), digest.size());
  return PublisherId{std::max<std::uint64_t>(1, load<std::uint64_t>(bytes))};
}

Incarnation incarnation_of(BrokerId broker, std::uint64_t random) {
  constexpr std::uint64_t broker_bits = 0xFF'FFFF;
  return Incarnation{(random & ~broker_bits) | (static_cast<std::uint64_t>(broker) & broker_bits)};
}

bool is_incarnation_of(BrokerId broker, Incarnation incarnation) {
  return incarnation_of(broker, static_cast<std::uint64_t>(incarnation)) == incarnation;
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

GroupId group_id(std::string_view name, std::string_view pattern) {
  check_level_name("group", name);
  return GroupId{stable_hash(fmt::format("{}/{}", name, pattern))};
}

void check_user_name(std::string_view name) {
  check_level_name("user", name);
  if (name == "*" || name == anonymous_user || name.starts_with('$')) {
    throw InputError(fmt::format("{} is no user name: \"*\", \"{}\" and a leading '$' are reserved",
                                 quote(name), anonymous_user));
  }
}

}  // namespace plait::protocol
