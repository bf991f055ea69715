// Reading a file of given content, and what came of it.
#pragma once

#include <doctest/doctest.h>

#include "lab/temp_dir.hpp"
#include "protocol/base/errors.hpp"
#include "records/record_reader.hpp"

namespace plait::records {

struct Reading {
  /// A line each.
  std::string records;
  std::string notes;
  std::string error;
};

inline Reading read_records(std::string_view name, std::string_view content,
                            const TableOptions& options = {},
                            BadLines bad_lines = BadLines::refuse) {
  lab::TempDir folder;
  const std::filesystem::path path = folder.write(name, content);
  Reading reading;
  try {
    RecordReader reader(
        path, format_of(path), options, [&](std::string_view note) { reading.notes += note; },
        bad_lines);
    while (const auto record = reader.next()) reading.records.append(*record) += '\n';
  } catch (const protocol::InputError& error) {
    reading.error = error.what();
  }
  return reading;
}

inline std::string table_records(std::string_view content, const TableOptions& options = {}) {
  const Reading reading = read_records("t.csv", content, options);
  CHECK(reading.error == "");
  return reading.records;
}

inline void check_refused(std::string_view name, std::string_view content, const char* message) {
  CHECK(read_records(name, content).error.c_str() == doctest::Contains(message));
}

/// With a byte-order mark.
inline std::string utf16(std::u16string_view text, bool big_endian = false) {
  std::string bytes;
  for (const char16_t unit : u"\uFEFF" + std::u16string(text)) {
    bytes += static_cast<char>(big_endian ? unit / 256 : unit % 256);
    bytes += static_cast<char>(big_endian ? unit % 256 : unit / 256);
  }
  return bytes;
}

}  // namespace plait::records
