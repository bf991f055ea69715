#include "records/json_member.hpp"

#include <optional>

#include <boost/algorithm/string/predicate.hpp>
#include <fmt/format.h>
#include <simdjson.h>

#include "protocol/base/errors.hpp"
#include "protocol/base/text.hpp"

namespace plait::records {
namespace {

using simdjson::ondemand::json_type;

struct Member {
  std::string text;
  bool scalar = true;
};

Member member_from(simdjson::ondemand::value value) {
  const json_type type = value.type();
  if (type == json_type::object || type == json_type::array) return {.text = {}, .scalar = false};
  if (type == json_type::null) return {};
  if (type == json_type::string) return {std::string(value.get_string().value())};
  const std::string_view token = value.raw_json_token();
  return {std::string(token.substr(0, token.find_first_of(" \t\r\n")))};
}

std::optional<Member> find_member(simdjson::ondemand::object object, std::string_view name) {
  std::optional<Member> alike;
  for (auto field : object) {
    const std::string_view key = field.unescaped_key();
    simdjson::ondemand::value value = field.value();
    if (key == name) return member_from(value);
    if (alike || !boost::istarts_with(name, key)) continue;
    if (key.size() == name.size()) {
      alike = member_from(value);
    } else if (name[key.size()] == '.' && value.type().value() == json_type::object) {
      alike = find_member(value.get_object(), name.substr(key.size() + 1));
    }
  }
  return alike;
}

}  // namespace

std::string member_text(std::string_view record, std::string_view name) {
  Member member;
  try {
    simdjson::ondemand::parser parser;
    const simdjson::padded_string padded(record);
    simdjson::ondemand::document document = parser.iterate(padded);
    member = find_member(document.get_object(), name).value_or(Member());
  } catch (const simdjson::simdjson_error&) {
    throw protocol::InputError(fmt::format("{} is not a JSON object, so it has no {} for the topic",
                                           protocol::quote(record, 40), protocol::quote(name)));
  }
  if (!member.scalar) {
    throw protocol::InputError(
        fmt::format("{} is an object or an array, which no topic can hold", protocol::quote(name)));
  }
  return member.text;
}

}  // namespace plait::records
