#include "protocol/expression/evaluation/json_document.hpp"

#include <algorithm>

#include <boost/container/static_vector.hpp>
#include <simdjson.h>

#include "protocol/base/characters.hpp"
#include "protocol/base/limits.hpp"
#include "protocol/batch.hpp"
#include "protocol/expression/evaluation/lenient_json.hpp"
#include "protocol/expression/number_text.hpp"

namespace plait::protocol {
namespace {

using JsonElement = simdjson::dom::element;

/// Buffers that a larger payload grew are given back once a smaller one comes.
constexpr std::size_t kept_json_capacity = 256 * KiB;
constexpr std::size_t narrow_object = 32;

/// A payload that is not JSON, or is an integer too long for simdjson.
Datum plain_datum(ByteView payload) {
  if (!simdjson::validate_utf8(payload.data(), payload.size())) return {};
  const ByteView digits = without_blanks(payload);
  if (!spells_integer(digits) || digits.starts_with('0')) return payload;
  const Datum number = spelled_number(digits);
  return std::holds_alternative<Integer>(number) ? number : digits;
}

Datum json_datum(JsonElement element) {
  using Type = simdjson::dom::element_type;
  switch (element.type()) {
    case Type::NULL_VALUE:
      return {};
    case Type::BOOL:
      return element.get_bool().value_unsafe();
    case Type::INT64:
      return Integer(element.get_int64().value_unsafe());
    case Type::UINT64:
      return Integer(element.get_uint64().value_unsafe());
    case Type::DOUBLE:
      return element.get_double().value_unsafe();
    case Type::STRING:
      return element.get_string().value_unsafe();
    default:
      return Opaque{};
  }
}

/// Takes one step by walking the members, and counts them in `walked`.
std::optional<JsonElement> walk_step(JsonElement parent, const Field::Step& step,
                                     std::size_t& walked) {
  std::optional<JsonElement> found;
  if (const auto* key = std::get_if<std::string>(&step)) {
    simdjson::dom::object object;
    if (parent.get(object) != simdjson::SUCCESS) return found;
    for (auto member = object.begin(); member != object.end(); ++member, ++walked) {
      if (member.key_equals(*key)) found = member.value();
    }
  } else {
    const std::uint32_t index = std::get<std::uint32_t>(step);
    walked += index;
    if (JsonElement item; parent.at(index).get(item) == simdjson::SUCCESS) found = item;
  }
  return found;
}

std::optional<JsonElement> walk_path(JsonElement at, std::span<const Field::Step> path,
                                     std::size_t& walked) {
  for (const Field::Step& step : path) {
    const auto next = walk_step(at, step, walked);
    if (!next) return std::nullopt;
    at = *next;
  }
  return at;
}

}  // namespace

struct JsonDocument::State {
  /// The value of a payload that the DOM has refused.
  Datum find_leniently(std::span<const Field::Step> path) {
    // A line of a log that starts with "[INFO]" is no array.
    if (path.empty() && (tree->empty() || (tree->lossy() && !tree->is_object())))
      return plain_datum(text);
    return tree->find(path).value_or(Datum());
  }

  simdjson::dom::parser parser;
  ByteView text;
  Bytes copy;
  JsonElement root;
  bool valid = false;
  /// The members of a narrow root, in a form that is quicker to search.
  boost::container::static_vector<simdjson::dom::key_value_pair, narrow_object> members;
  /// Walking is fastest for a few lookups. Many in a wide document would cost the product of the
  /// two, so once walking has cost about what a tree does, a tree takes over.
  std::size_t walked = 0;
  std::size_t walk_budget = 0;
  /// Always there if the payload is not valid.
  std::optional<JsonTree> tree{std::in_place};
};

static_assert(Batch::padding >= simdjson::SIMDJSON_PADDING);
static_assert(max_json_depth == simdjson::DEFAULT_MAX_DEPTH);

JsonDocument::JsonDocument() : state_(std::make_unique<State>()) {}
JsonDocument::~JsonDocument() = default;

void JsonDocument::parse(ByteView payload, bool padded) {
  if (state_->parser.capacity() > std::max(kept_json_capacity, 4 * payload.size())) {
    state_ = std::make_unique<State>();
  }
  if (constexpr ByteView mark = "\uFEFF"; payload.starts_with(mark)) {
    payload.remove_prefix(mark.size());
  }
  while (payload.ends_with('\0')) payload.remove_suffix(1);
  State& state = *state_;
  // The parser reads a little past the end.
  if (!padded) {
    state.copy.reserve(payload.size() + simdjson::SIMDJSON_PADDING);
    payload = state.copy.assign(payload);
  }
  state.text = payload;
  state.tree.reset();
  state.walked = 0;
  state.walk_budget = 4 * (payload.size() + KiB);
  state.valid = state.parser.parse(payload.data(), payload.size(), false).get(state.root) ==
                simdjson::SUCCESS;
  if (!state.valid) state.tree = read_leniently(payload);
  state.members.clear();
  if (simdjson::dom::object object; state.valid && state.root.get(object) == simdjson::SUCCESS &&
                                    object.size() <= narrow_object) {
    for (const auto member : object) state.members.push_back(member);
  }
}

Datum JsonDocument::find(std::span<const Field::Step> path) {
  State& state = *state_;
  if (!state.valid) return state.find_leniently(path);
  const auto* key = path.size() == 1 ? std::get_if<std::string>(path.data()) : nullptr;
  if (key != nullptr && !state.members.empty()) {
    const auto last = std::find_if(state.members.rbegin(), state.members.rend(),
                                   [&](const auto& member) { return member.key == *key; });
    return last == state.members.rend() ? Datum() : json_datum(last->value);
  }
  if (state.walked > state.walk_budget) {
    if (!state.tree) state.tree = read_leniently(state.text);
    if (const std::optional<Datum> found = state.tree->find(path)) return *found;
  }
  const auto found = walk_path(state.root, path, state.walked);
  return found ? json_datum(*found) : Datum();
}

bool JsonDocument::reaches(std::span<const Field::Step> path) {
  State& state = *state_;
  if (!state.valid) return path.empty() ? !is_null(find(path)) : state.tree->find(path).has_value();
  if (path.empty()) return true;
  return std::holds_alternative<std::string>(path[0]) ? state.root.is_object()
                                                      : state.root.is_array();
}

bool JsonDocument::is_object() const {
  return state_->valid ? state_->root.is_object() : state_->tree->is_object();
}

bool JsonDocument::lossy() const {
  return !state_->valid && (state_->tree->empty() || state_->tree->lossy());
}

std::string JsonDocument::spell(std::span<const Field::Step> path) const {
  if (!state_->valid) return state_->tree->spell(path);
  if (path.empty()) {
    // From the text, so that numbers keep their spelling.
    const ByteView text = state_->text;
    std::string compact(text.size() + simdjson::SIMDJSON_PADDING, '\0');
    std::size_t size = 0;
    if (simdjson::minify(text.data(), text.size(), compact.data(), size) != simdjson::SUCCESS)
      size = 0;
    compact.resize(size);
    return compact;
  }
  std::size_t walked = 0;
  const auto found = walk_path(state_->root, path, walked);
  return found ? simdjson::minify(*found) : std::string();
}

std::vector<std::pair<std::string_view, std::string>> JsonDocument::members() const {
  if (!state_->valid) return state_->tree->members();
  std::vector<std::pair<std::string_view, std::string>> members;
  if (simdjson::dom::object object; state_->root.get(object) == simdjson::SUCCESS) {
    for (const auto member : object)
      members.emplace_back(member.key, simdjson::minify(member.value));
  }
  return members;
}

}  // namespace plait::protocol
