// A JSON object or array as far as a parser could read it. Unlike simdjson's DOM it keeps the
// digits of every number, and has room for a value that is unreadable or cut short.
#pragma once

#include <map>
#include <span>

#include "protocol/expression/datum.hpp"
#include "protocol/expression/field.hpp"

namespace plait::protocol {

class JsonTree {
 public:
  using Path = std::span<const Field::Step>;
  /// The text of a literal is a number, `true`, `false` or `null`, as JSON spells it.
  enum class Kind : std::uint8_t { object, array, text, literal, unreadable };

  /// Values come in the order of the document. Those after an object or array are its members,
  /// until it is closed. Text that is not UTF-8 is unreadable.
  void add(Kind kind, std::string_view key, std::string_view text = {});
  void close();
  /// Takes back the last value if it is a literal, since a fault right after one may be part of it.
  void retract_literal();
  /// Something of the payload is left out.
  void mark_lossy() { lossy_ = true; }

  [[nodiscard]] bool empty() const { return nodes_.empty(); }
  [[nodiscard]] std::size_t depth() const { return open_.size(); }
  [[nodiscard]] bool lossy() const { return lossy_ || !open_.empty(); }
  [[nodiscard]] bool is_object() const;

  /// NULL if the path is known to lead nowhere, and nothing if that cannot be told.
  std::optional<Datum> find(Path path);
  /// As in JsonDocument. An unreadable value inside is null.
  std::string spell(Path path);
  [[nodiscard]] std::vector<std::pair<std::string_view, std::string>> members() const;

 private:
  using Place = std::uint32_t;

  struct Node {
    Kind kind;
    /// Where its key starts in `texts_`. Its text follows.
    std::uint32_t offset;
    std::uint32_t key_size;
    std::uint32_t text_size;
    /// The place after it and its members; 0 while it is open.
    Place end;
  };

  struct Search {
    std::optional<Place> place;
    bool conclusive;
  };

  Search search(Path path);
  std::optional<Place> member(Place parent, const Field::Step& step);
  [[nodiscard]] std::vector<Place> children(Place parent) const;
  [[nodiscard]] std::string_view key(Place place) const;
  [[nodiscard]] std::string_view text(Place place) const;
  void write(Place place, std::string& out) const;

  std::vector<Node> nodes_;
  std::string texts_;
  std::vector<Place> open_;
  bool lossy_ = false;
  /// The members of the containers that paths have entered. Those of an object are sorted by key.
  std::map<Place, std::vector<Place>> entered_;
};

}  // namespace plait::protocol
