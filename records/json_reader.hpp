// The records of JSON text, in whatever layout: one a line, spread over lines, or in an array.
// A line that is a whole value is a record, byte for byte. All else goes through JsonSplitter.
#pragma once

#include <deque>

#include "records/json_splitter.hpp"
#include "records/line_reader.hpp"

namespace plait::records {

/// What becomes of a line that is not JSON and is no part of a larger value.
enum class BadLines : std::uint8_t { refuse, pass };

class JsonReader {
 public:
  /// Lines that are each an array are a record each. With `lone_array_is_list`, an array of objects
  /// on the input's only line is not one of those. To know that, the reader waits for a second
  /// line.
  JsonReader(const std::filesystem::path& path, bool lone_array_is_list, BadLines bad_lines,
             Notes notes);

  /// Valid until the next call. Throws InputError.
  std::optional<std::string_view> next();
  /// Where the latest record starts.
  [[nodiscard]] std::size_t line() const { return record_line_; }
  [[nodiscard]] const LineReader& lines() const { return lines_; }

 private:
  struct Held {
    std::string text;
    bool ends_line;
    std::size_t line;
  };

  /// Makes the next piece the current one.
  bool advance();
  /// The piece that far beyond the current one, which stays valid. Null at the end.
  const Held* peek(std::size_t ahead);
  bool is_record_by_itself();
  bool is_last_line();
  bool starts_readable_json();
  void feed();
  void finish();

  LineReader lines_;
  bool lone_array_is_list_;
  BadLines bad_lines_;
  Notes notes_;
  JsonSplitter splitter_;
  /// What is left of the current piece. `kept_` has its text once the reader has looked beyond it.
  LineReader::Piece piece_;
  std::size_t piece_line_ = 0;
  std::string kept_;
  std::deque<Held> held_;
  bool feeding_ = false;
  bool line_begun_ = false;
  bool short_line_ = false;
  std::string record_;
  std::size_t record_line_ = 0;
  bool first_ = true;
  /// The last line was a record by itself, so the next is likely to be one.
  bool one_a_line_ = false;
  /// The only record so far is a line with an array of objects.
  bool lone_array_ = false;
};

}  // namespace plait::records
