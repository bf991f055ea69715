// Decides which cells of a table are numbers, by their columns. A plain number is one anywhere.
// One with grouped digits, another minus sign or a unit is one unless its column is mostly text.
// Where a cell fits both decimal marks, as 1,234 does, the mark is the one that its column shows,
// or else the table. The first rows are the evidence, and later ones add to it.
#pragma once

#include <span>
#include <vector>

#include "records/cell_number.hpp"
#include "records/row_splitter.hpp"

namespace plait::records {

class ColumnNumbers {
 public:
  struct Reading {
    /// As JSON. There is none if the cell is text.
    std::optional<std::string> number{};
    /// What its author may not expect of such cells, as in "stay text". It is a constant.
    std::string_view remark{};
  };

  ColumnNumbers() = default;
  /// Each row of the sample has a cell for each column.
  ColumnNumbers(std::size_t columns, std::span<const Row> sample, char separator,
                std::optional<DecimalMark> stated);

  /// Throws InputError, without a place, if the cell's value is in doubt, or shows that an earlier
  /// cell's was misjudged.
  Reading read(std::size_t at, std::string_view cell);
  /// Whether the cell is the sum of two or more numbers, which are all that were read in its
  /// column.
  [[nodiscard]] bool is_sum(std::size_t at, std::string_view cell) const;

 private:
  struct Column {
    bool mostly_text = false;
    /// It has a number that cannot be a label.
    bool has_number = false;
    /// The marks that its cells have shown. A comma in 1,2 may be that of a list, but not a `sure`
    /// one, as in 1.234,5.
    bool point = false;
    bool comma = false;
    bool sure_comma = false;
    /// The mark under which a cell was read although the column had shown none.
    std::optional<DecimalMark> assumed;
    std::string unit;
    double sum = 0;
    std::size_t numbers = 0;
  };

  void learn(Column& column, std::string_view cell, const CellNumber& number);
  [[nodiscard]] bool has_decimal_commas(const Column& column) const;
  /// Gives none if the cell is to stay text.
  std::optional<DecimalMark> mark_for(Column& column, std::string_view cell,
                                      const CellNumber& number);
  [[nodiscard]] std::optional<DecimalMark> mark_of_table(std::string_view cell) const;

  std::vector<Column> columns_;
  char separator_ = ',';
  std::optional<DecimalMark> stated_;
  /// Some column of numbers has shown a decimal point.
  bool has_points_ = false;
};

}  // namespace plait::records
