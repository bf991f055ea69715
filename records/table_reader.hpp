// Reads CSV (RFC 4180) and TSV as people save them, a row at a time. What cannot be read is an
// InputError with the file and line; what is read in a way that its author may not expect is a
// note.
#pragma once

#include <set>
#include <vector>

#include "records/column_numbers.hpp"
#include "records/line_reader.hpp"
#include "records/row_splitter.hpp"
#include "records/table_layout.hpp"

namespace plait::records {

class TableReader {
 public:
  /// Reads up to the header. The path "-" is standard input.
  explicit TableReader(const std::filesystem::path& path, TableOptions options = {},
                       Notes notes = {});

  /// Distinct names: a second `x` is `x_2`, and a third column with no name is `column_3`.
  [[nodiscard]] const std::vector<std::string>& columns() const { return columns_; }
  /// The position of a column that has to be there, in any letter case.
  [[nodiscard]] std::size_t column(std::string_view name) const;

  [[nodiscard]] const LineReader& lines() const { return lines_; }

  /// The next row, padded to have a cell for each column.
  std::optional<Row> next();

  /// Whether the options say that the column is text.
  [[nodiscard]] bool is_text(std::size_t column) const { return text_columns_.contains(column); }
  /// The cell spelled as a JSON number, if it is a number.
  std::optional<std::string> number(const Row& row, std::size_t column);

  [[noreturn]] void refuse(const Row& row, std::string_view cause) const;

 private:
  struct FirstCell {
    std::size_t line;
    bool is_number;
  };

  void read_sample(TableOptions& options);
  void read_header(bool stated);
  std::optional<Row> next_row();
  std::optional<Row> split(std::size_t line, std::string_view text);
  /// Whether the row is one that is no data, which it then notes.
  bool skips(const Row& row);
  [[nodiscard]] bool is_total(const Row& row) const;
  void note_mixture(const Row& row, std::size_t column, bool is_number);
  void note_once(std::string_view kind, const Row& row, std::string_view remark);

  LineReader lines_;
  Notes notes_;
  std::set<std::string, std::less<>> noted_;
  /// Lines that were read ahead to find the layout, and how many of them were split since.
  std::vector<std::string> sample_;
  std::size_t sample_line_ = 1;
  std::size_t sample_used_ = 0;
  TableLayout layout_;
  RowSplitter splitter_{','};
  Row header_;
  /// The line of a row of units below the header, or 0.
  std::size_t units_line_ = 0;
  /// The row after one that looks like a total.
  std::optional<Row> ahead_;
  ColumnNumbers numbers_;
  std::set<std::size_t> text_columns_;
  std::vector<std::string> columns_;
  /// The first cell of each column that was not empty.
  std::vector<std::optional<FirstCell>> first_cells_;
};

}  // namespace plait::records
