#include "protocol/expression/evaluation/json_tree.hpp"

#include <algorithm>

#include <boost/json/serialize.hpp>

#include "protocol/base/text.hpp"
#include "protocol/expression/number_text.hpp"

namespace plait::protocol {
namespace {

Datum literal_datum(std::string_view literal) {
  if (literal == "true" || literal == "false") return literal == "true";
  const Datum number = spelled_number(literal);
  // A float would lose digits of what can only be an identifier.
  return !std::holds_alternative<Integer>(number) && spells_integer(literal) ? literal : number;
}

std::string json_quoted(std::string_view text) {
  return boost::json::serialize(boost::json::string_view(text));
}

}  // namespace

void JsonTree::add(Kind kind, std::string_view key, std::string_view text) {
  if (kind == Kind::text && !is_utf8(text)) kind = Kind::unreadable;
  lossy_ = lossy_ || kind == Kind::unreadable || !is_utf8(key);
  const auto place = static_cast<Place>(nodes_.size());
  const bool opens = kind == Kind::object || kind == Kind::array;
  nodes_.push_back({kind, static_cast<std::uint32_t>(texts_.size()),
                    static_cast<std::uint32_t>(key.size()), static_cast<std::uint32_t>(text.size()),
                    opens ? 0 : place + 1});
  texts_.append(key).append(text);
  if (opens) open_.push_back(place);
}

void JsonTree::close() {
  nodes_[open_.back()].end = static_cast<Place>(nodes_.size());
  open_.pop_back();
}

void JsonTree::retract_literal() {
  if (!empty() && nodes_.back().kind == Kind::literal) nodes_.back().kind = Kind::unreadable;
}

bool JsonTree::is_object() const {
  return !empty() && open_.empty() && nodes_[0].kind == Kind::object;
}

std::optional<Datum> JsonTree::find(Path path) {
  const auto [place, conclusive] = search(path);
  if (!conclusive) return std::nullopt;
  if (!place) return Datum();
  if (nodes_[*place].kind == Kind::text) return text(*place);
  return nodes_[*place].kind == Kind::literal ? literal_datum(text(*place)) : Opaque{};
}

std::string JsonTree::spell(Path path) {
  std::string json;
  if (const auto [place, conclusive] = search(path); place && conclusive) write(*place, json);
  return json;
}

std::vector<std::pair<std::string_view, std::string>> JsonTree::members() const {
  std::vector<std::pair<std::string_view, std::string>> members;
  if (!is_object()) return members;
  for (const Place child : children(0)) {
    if (is_utf8(key(child))) write(child, members.emplace_back(key(child), "").second);
  }
  return members;
}

JsonTree::Search JsonTree::search(Path path) {
  if (empty()) return {{}, false};
  Place place = 0;
  for (const Field::Step& step : path) {
    const Node& node = nodes_[place];
    if (node.kind != (std::holds_alternative<std::string>(step) ? Kind::object : Kind::array))
      return {{}, place != 0 && node.kind != Kind::unreadable};
    const std::optional<Place> next = member(place, step);
    if (!next) return {{}, node.end != 0};
    place = *next;
  }
  return {place, nodes_[place].end != 0 && nodes_[place].kind != Kind::unreadable};
}

std::optional<JsonTree::Place> JsonTree::member(Place parent, const Field::Step& step) {
  const auto key_of = [this](Place place) { return key(place); };
  const auto* name = std::get_if<std::string>(&step);
  const auto [entry, fresh] = entered_.try_emplace(parent);
  std::vector<Place>& places = entry->second;
  if (fresh) {
    places = children(parent);
    if (name != nullptr) std::ranges::stable_sort(places, {}, key_of);
  }
  if (name == nullptr) {
    const std::uint32_t index = std::get<std::uint32_t>(step);
    return index < places.size() ? std::optional(places[index]) : std::nullopt;
  }
  const auto named = std::ranges::equal_range(places, std::string_view(*name), {}, key_of);
  return named.empty() ? std::nullopt : std::optional(named.back());
}

std::vector<JsonTree::Place> JsonTree::children(Place parent) const {
  const auto end_of = [this](Place place) {
    return nodes_[place].end != 0 ? nodes_[place].end : static_cast<Place>(nodes_.size());
  };
  std::vector<Place> places;
  for (Place place = parent + 1; place < end_of(parent); place = end_of(place))
    places.push_back(place);
  return places;
}

std::string_view JsonTree::key(Place place) const {
  return std::string_view(texts_).substr(nodes_[place].offset, nodes_[place].key_size);
}

std::string_view JsonTree::text(Place place) const {
  const Node& node = nodes_[place];
  return std::string_view(texts_).substr(node.offset + node.key_size, node.text_size);
}

void JsonTree::write(Place place, std::string& out) const {
  const Kind kind = nodes_[place].kind;
  if (kind == Kind::text) {
    out += json_quoted(text(place));
  } else if (kind == Kind::literal) {
    out += text(place);
  } else if (kind == Kind::unreadable) {
    out += "null";
  } else {
    out += kind == Kind::object ? '{' : '[';
    const std::size_t start = out.size();
    for (const Place child : children(place)) {
      if (!is_utf8(key(child))) continue;
      if (out.size() > start) out += ',';
      if (kind == Kind::object) out.append(json_quoted(key(child))).append(":");
      write(child, out);
    }
    out += kind == Kind::object ? '}' : ']';
  }
}

}  // namespace plait::protocol
