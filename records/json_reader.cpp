#include "records/json_reader.hpp"

#include <boost/json/monotonic_resource.hpp>
#include <boost/json/parse.hpp>
#include <fmt/format.h>

namespace plait::records {
namespace {

/// Bounds the records that wait in the splitter.
constexpr std::size_t feed_size = 64 * KiB;

bool is_whole_value(std::string_view line) {
  boost::json::monotonic_resource memory;
  boost::json::parse_options options;
  options.max_depth = max_json_depth;
  boost::json::error_code error;
  boost::json::parse(line, error, &memory, options);
  return !error;
}

bool starts_list(std::string_view line) {
  if (!line.starts_with('[')) return false;
  const std::string_view inside = trimmed(line.substr(1));
  return inside.starts_with('{') || inside.starts_with(']');
}

bool starts_structure(std::string_view line) {
  return line.starts_with('{') || line.starts_with('[') || line.starts_with("//") ||
         line.starts_with("/*");
}

bool looks_like_object(std::string_view line) {
  return line.starts_with('{') && line.ends_with('}') &&
         !trimmed(line.substr(0, line.size() - 1)).ends_with(',');
}

}  // namespace

JsonReader::JsonReader(const std::filesystem::path& path, bool lone_array_is_list,
                       BadLines bad_lines, Notes notes)
    : lines_(path, LineReader::Content::unchecked_text),
      lone_array_is_list_(lone_array_is_list),
      bad_lines_(bad_lines),
      notes_(std::move(notes)) {}

std::optional<std::string_view> JsonReader::next() {
  while (true) {
    if (std::optional<JsonSplitter::Record> record = splitter_.take()) {
      record_line_ = record->line;
      return record_ = std::move(record->json);
    }
    if (!splitter_.fault().empty()) lines_.refuse(piece_line_, splitter_.fault());
    if (feeding_) {
      feed();
      continue;
    }
    if (!advance()) break;
    short_line_ = !line_begun_ && piece_.ends_line && piece_.text.size() <= feed_size;
    if (!std::exchange(line_begun_, !piece_.ends_line) && !splitter_.open()) {
      if (piece_.ends_line && trimmed(piece_.text).empty()) continue;
      one_a_line_ = is_record_by_itself();
      lone_array_ = first_ && one_a_line_ && !lone_array_is_list_ && starts_list(piece_.text);
      first_ = first_ && trimmed(piece_.text).starts_with("//");
      if (one_a_line_) {
        record_line_ = piece_line_;
        return trimmed(piece_.text);
      }
    }
    feeding_ = true;
  }
  finish();
  return std::nullopt;
}

bool JsonReader::advance() {
  if (held_.empty()) {
    const std::optional<LineReader::Piece> piece = lines_.next_piece();
    if (!piece) return false;
    piece_ = *piece;
    piece_line_ = lines_.line();
    return true;
  }
  kept_ = std::move(held_.front().text);
  piece_ = {kept_, held_.front().ends_line};
  piece_line_ = held_.front().line;
  held_.pop_front();
  return true;
}

const JsonReader::Held* JsonReader::peek(std::size_t ahead) {
  if (piece_.text.data() != kept_.data()) piece_.text = kept_ = std::string(piece_.text);
  while (held_.size() <= ahead) {
    const std::optional<LineReader::Piece> piece = lines_.next_piece();
    if (!piece) return nullptr;
    held_.push_back({std::string(piece->text), piece->ends_line, lines_.line()});
  }
  return &held_[ahead];
}

bool JsonReader::is_record_by_itself() {
  const std::string_view line = trimmed(piece_.text);
  if (!piece_.ends_line || piece_.text.size() > max_record_size) {
    if (!starts_structure(line)) lines_.refuse_long(piece_line_);
    return false;
  }
  // Whoever takes bad lines parses each line anyway.
  if (bad_lines_ == BadLines::pass && one_a_line_ && looks_like_object(line)) return true;
  const bool list = first_ && lone_array_is_list_ && starts_list(line);
  if (is_whole_value(line)) return !list || !is_last_line();
  if (bad_lines_ == BadLines::refuse) return false;
  if (!starts_structure(line)) return true;
  // A fault in a document is reported, as it would take all that follows it along.
  const bool starts_document = !one_a_line_ && (line == "{" || line == "[");
  return !starts_document && !(list && is_last_line()) && !starts_readable_json();
}

bool JsonReader::is_last_line() {
  while (const Held* next = peek(0)) {
    if (!trimmed(next->text).empty()) return false;
    held_.pop_front();
  }
  return true;
}

/// Tells a value that goes on in the next lines from a line that was cut short.
bool JsonReader::starts_readable_json() {
  JsonSplitter trial;
  trial.add(piece_line_, piece_.text);
  trial.add(piece_line_, "\n");
  std::size_t bytes = 0;
  for (std::size_t ahead = 0; trial.open() && trial.fault().empty(); ++ahead) {
    if (bytes > max_record_size || (!one_a_line_ && trial.take())) return true;
    const Held* next = peek(ahead);
    if (next == nullptr) return false;
    if (!next->ends_line) return true;
    trial.add(next->line, next->text);
    trial.add(next->line, "\n");
    bytes += next->text.size() + sizeof(Held);
  }
  return trial.fault().empty();
}

void JsonReader::feed() {
  const std::string_view text = piece_.text.substr(0, feed_size);
  piece_.text.remove_prefix(text.size());
  splitter_.add(piece_line_, text);
  feeding_ = !piece_.text.empty();
  if (!feeding_ && piece_.ends_line) splitter_.add(piece_line_, "\n");
  // A piece of a long line may start or end in the middle of a character.
  if (!splitter_.fault().empty() && short_line_) lines_.check_text(piece_line_, text);
}

void JsonReader::finish() {
  if (splitter_.open())
    lines_.refuse(splitter_.opened_on(), "the JSON value that starts here is never closed");
  if (std::exchange(lone_array_, false) && notes_) {
    notes_(lines_.located(record_line_,
                          "the array is one message, as is each line of JSON Lines; for one for "
                          "each of its records, add --format json"));
  }
}

}  // namespace plait::records
