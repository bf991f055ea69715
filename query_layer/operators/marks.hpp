// The members that Plait adds at the end of a result's JSON.
#pragma once

#include <cstdint>
#include <string>

namespace plait::query_layer {

struct Marks {
  /// 0 on a first result.
  std::uint64_t revision = 0;
  bool deleted = false;
  bool incomplete = false;
  bool operator==(const Marks&) const = default;
};

/// `object` is JSON without spaces round it.
std::string with_marks(std::string_view object, const Marks& marks);

struct MarkedResult {
  Marks marks;
  /// The object up to its marks, so without its closing brace.
  std::string_view members;
};

/// Unless the result is `revised`, a member called revision or deleted is one of its columns.
MarkedResult read_marks(std::string_view result, bool revised);

}  // namespace plait::query_layer
