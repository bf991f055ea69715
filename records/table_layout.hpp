// Works out from a table's first lines how it was saved. Each separator is tried in turn: the one
// under which most rows fit their header wins.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "records/cell_number.hpp"
#include "records/row_splitter.hpp"

namespace plait::records {

/// What a user can state, so that it is not worked out.
struct TableOptions {
  std::optional<char> separator;
  std::optional<std::size_t> header_line;
  std::optional<DecimalMark> decimal_mark;
  /// The columns whose cells are text, whatever they spell.
  std::vector<std::string> text_columns{};
};

struct TableLayout {
  char separator = ',';
  /// Rows that start above this line are a title.
  std::size_t header_line = 0;
  /// The rows of the sample below the header.
  std::vector<Row> rows{};
};

/// `lines` start at `first_line`. The `usual` separator is for a table in which none shows.
TableLayout find_layout(std::span<const std::string> lines, std::size_t first_line,
                        const TableOptions& options, char usual);

}  // namespace plait::records
