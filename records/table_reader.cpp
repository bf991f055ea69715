#include "records/table_reader.hpp"

#include <array>
#include <map>

#include <boost/algorithm/string/predicate.hpp>
#include <fmt/format.h>

#include "protocol/base/errors.hpp"
#include "protocol/base/text.hpp"

namespace plait::records {
namespace {

using protocol::quote;

/// Excel's `sep=;` on the first line.
std::optional<char> declared_separator(std::string_view line) {
  if (line.starts_with('"')) line = line.substr(1, line.find('"', 1) - 1);
  if (line.size() < 5 || !boost::istarts_with(line, "sep=")) return std::nullopt;
  return line[4];
}

/// Years make good column names; other numbers mean that the header is missing.
bool is_data_cell(std::string_view cell) {
  const bool is_year = cell.size() == 4 && (cell.starts_with("19") || cell.starts_with("20"));
  return !is_year &&
         (json_number(cell, DecimalMark::point) || json_number(cell, DecimalMark::comma));
}

/// Each filled cell is a unit, perhaps in brackets, or a dash, and some unit is above a number.
bool gives_units(const Row& row, const Row& below) {
  bool above_number = false;
  for (std::size_t column = 0; column < row.cells.size(); ++column) {
    const std::string_view cell = trimmed(row.cells[column]);
    if (cell.empty() || cell == "-") continue;
    const bool bracketed = (cell.starts_with('[') && cell.ends_with(']')) ||
                           (cell.starts_with('(') && cell.ends_with(')'));
    if (read_number(cell).any() || (!bracketed && !is_unit(cell))) return false;
    above_number |= column < below.cells.size() && read_number(below.cells[column]).any();
  }
  return above_number;
}

bool is_total_label(std::string_view cell) {
  if (cell.ends_with(':')) cell.remove_suffix(1);
  constexpr auto labels = std::to_array<std::string_view>(
      {"total", "totals", "grand total", "sum", "summe", "gesamt", "totale", "totaal", "suma",
       "somme", "Итого", "合计", "合計"});
  return std::ranges::any_of(labels, [&](std::string_view label) {
    return cell.size() == label.size() && boost::iequals(cell, label);
  });
}

std::vector<std::string> distinct_names(std::vector<std::string> names) {
  std::set<std::string> taken(names.begin(), names.end());
  std::map<std::string, std::size_t> uses;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (!names[i].empty() && ++uses[names[i]] == 1) continue;
    const std::string stem = names[i].empty() ? "column" : names[i];
    std::size_t suffix = names[i].empty() ? i + 1 : uses[stem];
    do {
      names[i] = fmt::format("{}_{}", stem, suffix++);
    } while (!taken.insert(names[i]).second);
  }
  return names;
}

}  // namespace

TableReader::TableReader(const std::filesystem::path& path, TableOptions options, Notes notes)
    : lines_(path, LineReader::Content::text), notes_(std::move(notes)) {
  read_sample(options);
  const char usual = boost::iequals(path.extension().native(), ".tsv") ? '\t' : ',';
  layout_ = find_layout(sample_, sample_line_, options, usual);
  splitter_ = RowSplitter(layout_.separator);
  read_header(options.header_line.has_value());
  if (columns_.empty()) return;
  for (const std::string& name : options.text_columns) text_columns_.insert(column(name));

  std::vector<Row> rows = std::move(layout_.rows);
  if (rows.size() > 1 && gives_units(rows[0], rows[1])) {
    units_line_ = rows[0].line;
    rows.erase(rows.begin());
  }
  for (Row& row : rows) {
    row.cells.resize(columns_.size());
    for (const std::size_t text : text_columns_) row.cells[text].clear();
  }
  numbers_ = ColumnNumbers(columns_.size(), rows, layout_.separator, options.decimal_mark);
}

void TableReader::read_sample(TableOptions& options) {
  constexpr std::size_t enough_lines = 200;
  constexpr std::size_t enough_bytes = 1 * MiB;
  std::size_t bytes = 0;
  // A live feed is not kept waiting for more than its header and one row.
  while (sample_.size() < 2 ||
         (sample_.size() < enough_lines && bytes < enough_bytes && lines_.ready())) {
    const std::optional<std::string_view> line = lines_.next();
    if (!line) return;
    if (sample_.empty()) {
      const std::optional<char> declared = declared_separator(*line);
      if (!options.separator) options.separator = declared;
      if (declared || trimmed(*line).empty() || lines_.line() < options.header_line.value_or(0)) {
        continue;
      }
      sample_line_ = lines_.line();
    }
    bytes += sample_.emplace_back(*line).size();
  }
}

void TableReader::read_header(bool stated) {
  std::optional<Row> row = next_row();
  for (; row && row->line < layout_.header_line; row = next_row()) {
    note_once("title", *row,
              fmt::format("skipped as a title; the header is line {} (--header names another)",
                          layout_.header_line));
  }
  if (!row) return;
  const auto data = std::ranges::find_if(row->cells, is_data_cell);
  if (!stated && data != row->cells.end()) {
    refuse(*row, fmt::format("expected column names but found the number {}; add a header row, or "
                             "name the header's line with --header",
                             *data));
  }
  header_ = std::move(*row);
  for (const std::string& cell : header_.cells) columns_.emplace_back(trimmed(cell));
  columns_ = distinct_names(std::move(columns_));
  first_cells_.resize(columns_.size());
}

std::size_t TableReader::column(std::string_view name) const {
  const auto found = std::ranges::find_if(
      columns_, [&](const std::string& other) { return boost::iequals(other, name); });
  if (found != columns_.end()) return found - columns_.begin();
  lines_.refuse(layout_.header_line, fmt::format("the header has no column {}", quote(name)));
}

std::optional<Row> TableReader::next() {
  std::optional<Row> row = next_row();
  while (row && skips(*row)) row = next_row();
  if (!row) return std::nullopt;
  if (row->cells.size() > columns_.size()) {
    refuse(*row, fmt::format("the row has {} cells, but the header on line {} names {}; name each "
                             "column, and put quotes around a cell that holds {}",
                             row->cells.size(), header_.line, columns_.size(),
                             quote({&layout_.separator, 1})));
  }
  if (row->cells.size() == 1 && columns_.size() > 2) {
    note_once("lone", *row, "only the first cell is filled; remove the line if it is not data");
  }
  row->cells.resize(columns_.size());
  return row;
}

bool TableReader::skips(const Row& row) {
  if (columns_.size() > 1 && row.cells == header_.cells) {
    note_once("header", row, "skipped, as it repeats the header");
  } else if (row.line == units_line_) {
    note_once("units", row, "skipped, as it gives the columns' units");
  } else if (row.cells.size() == 1 && row.cells.front() == "```") {
    note_once("fence", row, "skipped, as it is Markdown's code fence");
  } else if (is_total(row) && !(ahead_ = next_row())) {
    note_once(
        "total", row,
        "skipped, as it is the total of the rows above (--text with its label's column keeps it)");
  } else {
    return false;
  }
  return true;
}

/// It is labelled as one, and some number in it is the sum of those above.
bool TableReader::is_total(const Row& row) const {
  const auto label = std::ranges::find_if_not(row.cells, &std::string::empty);
  if (!is_total_label(*label) || is_text(label - row.cells.begin())) return false;
  for (std::size_t column = 0; column < std::min(row.cells.size(), columns_.size()); ++column) {
    if (numbers_.is_sum(column, trimmed(row.cells[column]))) return true;
  }
  return false;
}

std::optional<Row> TableReader::next_row() {
  if (ahead_) return std::exchange(ahead_, std::nullopt);
  while (sample_used_ < sample_.size()) {
    const std::size_t index = sample_used_++;
    if (std::optional<Row> row = split(sample_line_ + index, sample_[index])) return row;
  }
  while (const std::optional<std::string_view> text = lines_.next()) {
    if (std::optional<Row> row = split(lines_.line(), *text)) return row;
  }
  if (splitter_.in_row()) lines_.refuse(splitter_.row_line(), "a quote opens and never closes");
  return std::nullopt;
}

std::optional<Row> TableReader::split(std::size_t line, std::string_view text) {
  try {
    return splitter_.add(line, text);
  } catch (const protocol::InputError& error) {
    lines_.refuse(splitter_.row_line(), error.what());
  }
}

std::optional<std::string> TableReader::number(const Row& row, std::size_t column) {
  const std::string_view cell = trimmed(row.cells[column]);
  if (cell.empty()) return std::nullopt;
  ColumnNumbers::Reading reading;
  try {
    reading = numbers_.read(column, cell);
  } catch (const protocol::InputError& error) {
    refuse(row, fmt::format("in column {}, {}", quote(columns_[column]), error.what()));
  }
  if (reading.remark.empty()) {
    note_mixture(row, column, reading.number.has_value());
  } else if (!noted_.contains(reading.remark)) {
    note_once(reading.remark, row,
              fmt::format("in column {}, {} and its like {}", quote(columns_[column]), quote(cell),
                          reading.remark));
  }
  return std::move(reading.number);
}

/// An "n/a" or a spreadsheet's error would otherwise pass unseen, and fail every comparison.
void TableReader::note_mixture(const Row& row, std::size_t column, bool is_number) {
  std::optional<FirstCell>& first = first_cells_[column];
  if (!first) first = FirstCell{row.line, is_number};
  if (first->is_number == is_number || noted_.contains("mixture")) return;
  note_once("mixture", row,
            fmt::format("column {} has {} here but {} on line {}; each is published as it is",
                        quote(columns_[column]), is_number ? "a number" : "text",
                        is_number ? "text" : "a number", first->line));
}

void TableReader::note_once(std::string_view kind, const Row& row, std::string_view remark) {
  if (notes_ && noted_.emplace(kind).second) notes_(lines_.located(row.line, remark));
}

void TableReader::refuse(const Row& row, std::string_view cause) const {
  lines_.refuse(row.line, cause);
}

}  // namespace plait::records
