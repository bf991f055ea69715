// One payload at a time, searched by path. Valid JSON goes through simdjson's DOM, whose buffers
// are reused, so a steady stream allocates nothing. What that refuses is read leniently.
#pragma once

#include <memory>
#include <span>

#include "protocol/base/bytes.hpp"
#include "protocol/expression/datum.hpp"
#include "protocol/expression/field.hpp"

namespace plait::protocol {

inline constexpr std::size_t max_json_depth = 1024;

class JsonDocument {
 public:
  JsonDocument();
  ~JsonDocument();

  /// A byte-order mark before the payload and zero bytes after it are no part of it. A payload that
  /// is `padded` as in a Batch is not copied, and has to last until the next parse.
  void parse(ByteView payload, bool padded = false);

  /// NULL if there is nothing readable at the path. The empty path is the whole payload, which is
  /// text if it is not JSON. Text lasts until the next parse.
  Datum find(std::span<const Field::Step> path);
  /// Whether the payload could be read far enough to tell what is at the path, if anything. Its
  /// outermost value has to be of the kind that the first step asks for.
  bool reaches(std::span<const Field::Step> path);

  [[nodiscard]] bool is_object() const;
  /// Whether some of the payload could not be read, and is missing from what `spell` gives.
  [[nodiscard]] bool lossy() const;
  /// The JSON at the path, valid and on one line; empty if there is nothing.
  [[nodiscard]] std::string spell(std::span<const Field::Step> path) const;
  /// The name and the JSON of each member.
  [[nodiscard]] std::vector<std::pair<std::string_view, std::string>> members() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace plait::protocol
