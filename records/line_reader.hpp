// The lines of a file or a pipe, each as soon as it is whole, without line end or byte-order mark.
// UTF-16 that starts with such a mark is given as UTF-8.
#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "protocol/base/limits.hpp"
#include "records/utf16.hpp"

namespace plait::records {

/// A line or a row of a table becomes one message.
inline constexpr std::size_t max_record_size = protocol::max_payload_size;

/// Takes a remark for the user, with its place. Each kind of remark is made once.
using Notes = std::function<void(std::string_view)>;

class LineReader {
 public:
  /// LF and CRLF end a line always. A lone CR does in text, but not among opaque bytes.
  enum class Content : std::uint8_t { bytes, text, unchecked_text };

  struct Piece {
    std::string_view text;
    bool ends_line = true;
  };

  /// The path "-" is standard input. Throws InputError, as does next().
  LineReader(const std::filesystem::path& path, Content content);

  /// Valid until the next call. Text is checked to be UTF-8.
  std::optional<std::string_view> next();
  /// The same without any check. A line that is too long for a record comes in several pieces.
  std::optional<Piece> next_piece();
  /// Whether there is more to read, or an end, without waiting for a pipe's writer.
  [[nodiscard]] bool ready() const;

  /// The number of the line that was given last, from 1.
  [[nodiscard]] std::size_t line() const { return line_; }
  [[nodiscard]] std::uint64_t bytes_read() const { return bytes_read_; }
  /// `FILE, line N: remark`
  [[nodiscard]] std::string located(std::size_t line, std::string_view remark) const;
  [[noreturn]] void refuse(std::size_t line, std::string_view cause) const;
  [[noreturn]] void refuse_long(std::size_t line) const;
  /// Refuses what is not UTF-8 text.
  void check_text(std::size_t line, std::string_view text) const;

 private:
  bool fill();
  std::optional<Piece> take_piece();

  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  std::string name_;
  Content content_;
  std::optional<Utf16Decoder> utf16_;
  std::string buffer_;
  std::size_t start_ = 0;
  std::size_t line_ = 0;
  std::uint64_t bytes_read_ = 0;
  bool after_carriage_return_ = false;
  bool in_long_line_ = false;
  bool ended_ = false;
};

/// Without the spaces and tabs around it.
std::string_view trimmed(std::string_view text);

}  // namespace plait::records
