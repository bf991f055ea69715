#include "records/table_layout.hpp"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "protocol/base/errors.hpp"

namespace plait::records {
namespace {

/// A broken row ends the sample. It is reported when the reader gets to it.
std::vector<Row> sample_rows(std::span<const std::string> lines, std::size_t line, char separator) {
  std::vector<Row> rows;
  RowSplitter splitter(separator);
  try {
    for (const std::string& text : lines) {
      if (std::optional<Row> row = splitter.add(line++, text)) rows.push_back(std::move(*row));
    }
  } catch (const protocol::InputError&) {
    return rows;
  }
  return rows;
}

/// The greatest width that two rows share, so that one broken row does not set it.
std::size_t table_width(std::span<const Row> rows) {
  std::map<std::size_t, std::size_t, std::greater<>> rows_by_width;
  for (const Row& row : rows) ++rows_by_width[row.cells.size()];
  const auto shared =
      std::ranges::find_if(rows_by_width, [](const auto& entry) { return entry.second > 1; });
  return (shared == rows_by_width.end() ? rows_by_width.begin() : shared)->first;
}

/// Whether the first row only names groups of the columns that the second names. It has gaps, where
/// cells were merged. The second has none, and no number, although the third has.
bool names_groups(std::span<const Row> rows, std::size_t width) {
  if (rows.size() < 3) return false;
  const auto is_number = [](const std::string& cell) { return read_number(cell).any(); };
  const auto is_name = [](const std::string& cell) {
    return !cell.empty() && (cell.front() < '0' || cell.front() > '9') && !read_number(cell).any();
  };
  const auto named = std::ranges::count_if(rows[0].cells, is_name);
  return std::cmp_less_equal(named + 2, width) && rows[0].cells.size() <= width &&
         std::ranges::none_of(rows[0].cells, is_number) && rows[1].cells.size() == width &&
         std::ranges::all_of(rows[1].cells, is_name) &&
         std::ranges::any_of(rows[2].cells, is_number);
}

/// The header and the rows below it. A title is narrower than the table: far narrower, marked as
/// a comment, or set apart by an empty row.
std::span<const Row> without_title(std::span<const Row> rows) {
  if (rows.empty()) return rows;
  const std::size_t width = table_width(rows);
  const auto is_title = [width](const Row& row, const Row& below) {
    const std::size_t cells = row.cells.size();
    return cells < width &&
           (cells * 2 <= width || row.cells.front().starts_with('#') || below.line > row.line + 1);
  };
  while (rows.size() > 1 && is_title(rows[0], rows[1])) rows = rows.subspan(1);
  return names_groups(rows, width) ? rows.subspan(1) : rows;
}

/// The number of rows that are split and fit the header, then the header's width.
std::pair<std::size_t, std::size_t> fitness(std::span<const Row> table) {
  if (table.empty() || table.front().cells.size() < 2) return {};
  const std::size_t width = table.front().cells.size();
  const auto fits = [=](const Row& row) {
    return row.cells.size() > 1 && row.cells.size() <= width;
  };
  return {std::ranges::count_if(table, fits), width};
}

}  // namespace

TableLayout find_layout(std::span<const std::string> lines, std::size_t first_line,
                        const TableOptions& options, char usual) {
  const auto table_with = [&](char separator) {
    std::vector<Row> rows = sample_rows(lines, first_line, separator);
    if (options.header_line) return rows;
    const std::span<const Row> table = without_title(rows);
    return std::vector<Row>(table.begin(), table.end());
  };

  char separator = options.separator.value_or(usual);
  if (!options.separator) {
    std::pair<std::size_t, std::size_t> best;
    // In a tie the earlier wins, as commas turn up inside cells far more often than the others.
    for (const char candidate : {'\t', ';', '|', ','}) {
      if (const auto score = fitness(table_with(candidate)); score > best) {
        best = score;
        separator = candidate;
      }
    }
  }
  std::vector<Row> table = table_with(separator);
  if (table.empty()) return {.separator = separator, .header_line = first_line};
  const std::size_t header_line = table.front().line;
  table.erase(table.begin());
  return {.separator = separator, .header_line = header_line, .rows = std::move(table)};
}

}  // namespace plait::records
