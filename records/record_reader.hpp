// The payloads in a file or a pipe: its lines, its JSON records, or a JSON object for each row of a
// table. Empty lines and rows are left out. Bad input is an InputError with the file, the line and
// the cause.
#pragma once

#include <cstdint>
#include <variant>

#include "records/json_reader.hpp"
#include "records/table_reader.hpp"

namespace plait::records {

/// Lines hold any bytes. The two of JSON differ in an array of objects on the input's only line:
/// JSON Lines makes one record of it.
enum class RecordFormat : std::uint8_t { lines, json_lines, json, table };

/// By the extension, in any letter case. Throws InputError for a workbook or an archive.
RecordFormat format_of(const std::filesystem::path& path);

class RecordReader {
 public:
  /// The path "-" is standard input.
  RecordReader(const std::filesystem::path& path, RecordFormat format,
               const TableOptions& options = {}, Notes notes = {},
               BadLines bad_lines = BadLines::refuse);

  /// For a table: gives a column the spelling of one of `names` if only letter case differs, and
  /// returns the names that it has no column for.
  std::vector<std::string> adopt_names(const std::set<std::string>& names);

  /// Valid until the next call.
  std::optional<std::string_view> next();
  /// Throws InputError with the place of the latest record.
  [[noreturn]] void refuse(std::string_view cause) const;
  [[nodiscard]] bool is_table() const { return std::holds_alternative<TableReader>(source_); }
  /// How far the reading has come.
  [[nodiscard]] const LineReader& lines() const;

 private:
  std::optional<std::string_view> next_line(LineReader& lines);
  std::optional<std::string_view> next_object(TableReader& table);

  std::variant<LineReader, JsonReader, TableReader> source_;
  /// Of the latest record.
  std::size_t line_ = 0;
  std::uint64_t count_ = 0;
  /// Each column's name as JSON, with its colon.
  std::vector<std::string> keys_;
  std::string object_;
};

}  // namespace plait::records
