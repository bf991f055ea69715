#include "routing/fields/field_names.hpp"

#include <algorithm>

#include "protocol/base/limits.hpp"
#include "protocol/base/text.hpp"
#include "protocol/expression/evaluation/json_document.hpp"

namespace plait::routing {
namespace {

constexpr std::size_t max_sampled_names = 256;
constexpr std::size_t max_sampled_payload = 256 * KiB;
constexpr std::size_t max_name_steps = 6;
constexpr std::size_t max_name_key = 64;
/// Only the end of a longer name is compared.
constexpr std::size_t compared_size = 40;

/// The keys from that step on, with dots between them.
std::string dotted(const protocol::Field& name, std::size_t first_step) {
  std::string text;
  for (std::size_t at = first_step; at < name.path.size(); ++at) {
    if (const auto* key = std::get_if<std::string>(&name.path[at]))
      text.append(text.empty() ? "" : ".").append(*key);
  }
  return text.substr(text.size() - std::min(text.size(), compared_size));
}

std::size_t spelling_distance(std::string a, std::string b) {
  const std::size_t edits = protocol::edit_distance(a, b);
  std::ranges::sort(a);
  std::ranges::sort(b);
  return 2 * edits + (a == b ? 0 : 1);
}

}  // namespace

bool is_short_name(const protocol::Field& name) {
  return name.path.size() <= max_name_steps &&
         std::ranges::all_of(name.path, [](const protocol::Field::Step& step) {
           const auto* key = std::get_if<std::string>(&step);
           return key == nullptr || key->size() <= max_name_key;
         });
}

std::vector<protocol::Field> names_in(const protocol::MessageView& message,
                                      protocol::FieldReader& fields) {
  std::vector<protocol::Field> names;
  // Adds a name, and returns false if it is left out.
  const auto add = [&](protocol::Field parent, protocol::Field::Step step) {
    parent.path.push_back(std::move(step));
    if (names.size() == max_sampled_names || !is_short_name(parent)) return false;
    names.push_back(std::move(parent));
    return true;
  };
  protocol::AttributeReader attributes(message.attributes);
  while (const auto attribute = attributes.next()) add({}, std::string(attribute->name));
  if (message.payload.size() > max_sampled_payload) return names;

  std::vector<std::pair<protocol::Field, std::string>> containers;
  const auto add_members = [&](const protocol::Field& parent, protocol::JsonDocument& object) {
    for (auto& [key, json] : object.members()) {
      if (add(parent, std::string(key)) && (json.starts_with('{') || json.starts_with('[')))
        containers.emplace_back(names.back(), std::move(json));
    }
  };
  add_members({}, fields.payload());
  if (!fields.payload().is_object()) {
    containers.emplace_back(
        protocol::Field{protocol::Field::Source::payload, {std::string(protocol::payload_name)}},
        fields.payload().spell({}));
  }
  protocol::JsonDocument inner;
  for (std::size_t next = 0; next < containers.size();) {
    const auto [parent, json] = std::move(containers[next++]);
    if (json.starts_with('{')) {
      inner.parse(json);
      add_members(parent, inner);
    } else if (json.starts_with("[{") && add(parent, std::uint32_t{0})) {
      containers.emplace_back(names.back(),
                              fields.payload().spell(names.back().steps_in_payload()));
    }
  }
  return names;
}

std::size_t name_distance(const protocol::Field& wanted, const protocol::Field& name) {
  const std::size_t whole = spelling_distance(dotted(wanted, 0), dotted(name, 0));
  if (wanted.path.size() == 1 && name.path.size() == 1) return whole;
  const std::string last = dotted(wanted, wanted.path.size() - 1);
  const std::string other = dotted(name, name.path.size() - 1);
  if (last.empty() || other.empty()) return whole + 1;
  return std::min(whole, 2 + spelling_distance(last, other));
}

}  // namespace plait::routing
