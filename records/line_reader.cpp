#include "records/line_reader.hpp"

#include <cerrno>
#include <system_error>
#include <utility>

#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include "protocol/base/errors.hpp"
#include "protocol/base/text.hpp"

namespace plait::records {
namespace {

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

int leave_open(std::FILE* /*file*/) {
  return 0;
}

[[noreturn]] void refuse_unreadable(std::string_view name) {
  throw protocol::InputError(
      fmt::format("cannot read {}: {}", name, std::generic_category().message(errno)));
}

}  // namespace

LineReader::LineReader(const std::filesystem::path& path, Content content)
    : file_(stdin, leave_open), name_("standard input"), content_(content) {
  if (path == "-") return;
  name_ = protocol::printable(path.native());
  file_ = {std::fopen(path.c_str(), "rbe"), std::fclose};
  if (!file_) refuse_unreadable(name_);
}

std::optional<std::string_view> LineReader::next() {
  const std::optional<Piece> piece = next_piece();
  if (!piece) return std::nullopt;
  if (!piece->ends_line || piece->text.size() > max_record_size) refuse_long(line_);
  if (content_ == Content::text || utf16_) check_text(line_, piece->text);
  return piece->text;
}

std::optional<LineReader::Piece> LineReader::next_piece() {
  std::optional<Piece> piece = take_piece();
  if (!piece) return std::nullopt;
  std::string_view& text = piece->text;
  if (piece->ends_line && text.ends_with('\r')) text.remove_suffix(1);
  if (std::exchange(in_long_line_, !piece->ends_line)) return piece;
  ++line_;
  // Files joined with `cat` have a mark in the middle.
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  return piece;
}

std::optional<LineReader::Piece> LineReader::take_piece() {
  if (std::exchange(after_carriage_return_, false) && (start_ < buffer_.size() || fill()) &&
      buffer_[start_] == '\n') {
    ++start_;
  }
  // The first two bytes say whether it is UTF-16.
  while (bytes_read_ < 2 && (buffer_.empty() || buffer_ == "\xFF" || buffer_ == "\xFE") && fill()) {
  }
  const char other_end = content_ == Content::bytes ? '\n' : '\r';
  const auto ends_line = [other_end](char c) { return c == '\n' || c == other_end; };
  const std::size_t longest = in_long_line_ ? 0 : max_record_size + KiB;
  std::size_t length = 0;
  do {
    const std::string_view rest = std::string_view(buffer_).substr(start_);
    length = std::find_if(rest.begin() + length, rest.end(), ends_line) - rest.begin();
    if (length < rest.size()) {
      after_carriage_return_ = rest[length] == '\r';
      start_ += length + 1;
      return Piece{rest.substr(0, length)};
    }
  } while (length <= longest && fill());
  if (length == 0 && !in_long_line_) return std::nullopt;
  return Piece{std::string_view(buffer_).substr(std::exchange(start_, buffer_.size())), ended_};
}

// read(2) rather than stdio, which would wait for a pipe to fill the whole request.
bool LineReader::fill() {
  constexpr std::size_t chunk = 64 * KiB;
  buffer_.erase(0, std::exchange(start_, 0));
  const std::size_t kept = buffer_.size();
  while (!ended_ && buffer_.size() == kept) {
    buffer_.resize(kept + chunk);
    const ssize_t got = TEMP_FAILURE_RETRY(::read(fileno(file_.get()), &buffer_[kept], chunk));
    if (got < 0) refuse_unreadable(name_);
    buffer_.resize(kept + got);
    ended_ = got == 0;
    const bool at_start = std::exchange(bytes_read_, bytes_read_ + got) == kept && kept < 2;
    if (at_start && !utf16_) utf16_ = Utf16Decoder::for_start(buffer_);
    if (!utf16_) continue;
    const std::size_t decoded = at_start ? 0 : kept;
    const std::string bytes = buffer_.substr(decoded);
    buffer_.resize(decoded);
    utf16_->decode(bytes, ended_, buffer_);
  }
  return buffer_.size() > kept;
}

bool LineReader::ready() const {
  pollfd input{.fd = fileno(file_.get()), .events = POLLIN};
  const std::size_t line_feed = after_carriage_return_ ? 1 : 0;
  return ended_ || start_ + line_feed < buffer_.size() || ::poll(&input, 1, 0) > 0;
}

void LineReader::check_text(std::size_t line, std::string_view text) const {
  if (text.find('\0') != std::string_view::npos) {
    refuse(line,
           "a zero byte, so this is UTF-16 without a byte-order mark, or not text at all; save it "
           "as UTF-8 text");
  }
  if (protocol::is_utf8(text)) return;
  refuse(line, utf16_ ? "the UTF-16 text is damaged" : "the text is not UTF-8; save it as UTF-8");
}

void LineReader::refuse_long(std::size_t line) const {
  refuse(line, fmt::format("the line is longer than {} MiB", max_record_size / MiB));
}

std::string LineReader::located(std::size_t line, std::string_view remark) const {
  return fmt::format("{}, line {}: {}", name_, line, remark);
}

void LineReader::refuse(std::size_t line, std::string_view cause) const {
  throw protocol::InputError(located(line, cause));
}

std::string_view trimmed(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t");
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t") + 1 - first);
}

}  // namespace plait::records
