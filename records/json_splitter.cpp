#include "records/json_splitter.hpp"

#include <deque>

#include <boost/json/basic_parser_impl.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include "protocol/base/text.hpp"
#include "records/line_reader.hpp"

namespace plait::records {
namespace {

using boost::json::error_code;

/// The parser's handler, which writes each record anew from its events.
class RecordWriter {
 public:
  static constexpr std::size_t max_object_size = SIZE_MAX;
  static constexpr std::size_t max_array_size = SIZE_MAX;
  static constexpr std::size_t max_key_size = SIZE_MAX;
  static constexpr std::size_t max_string_size = SIZE_MAX;
  using Text = boost::json::string_view;

  static bool on_document_begin(error_code& /*error*/) { return true; }
  static bool on_document_end(error_code& /*error*/) { return true; }
  bool on_object_begin(error_code& error) {
    if (depth_ == 1 && json_ == "[") {
      json_.clear();
      in_list_ = true;
    }
    return open('{', error);
  }
  bool on_array_begin(error_code& error) { return open('[', error); }
  bool on_object_end(std::size_t /*size*/, error_code& error) { return close('}', error); }
  bool on_array_end(std::size_t size, error_code& error) {
    if (depth_ > 1 || (!in_list_ && size > 0)) return close(']', error);
    json_.clear();
    in_list_ = false;
    depth_ = 0;
    return true;
  }
  bool on_key_part(Text text, std::size_t /*size*/, error_code& error) { return part(text, error); }
  bool on_key(Text text, std::size_t /*size*/, error_code& error) {
    write(quoted(text));
    json_ += ':';
    return has_room(error);
  }
  bool on_string_part(Text text, std::size_t /*size*/, error_code& error) {
    return part(text, error);
  }
  bool on_string(Text text, std::size_t /*size*/, error_code& error) {
    return scalar(quoted(text), error);
  }
  bool on_number_part(Text text, error_code& error) { return part(text, error); }
  bool on_int64(std::int64_t /*value*/, Text text, error_code& error) {
    return number(text, error);
  }
  bool on_uint64(std::uint64_t /*value*/, Text text, error_code& error) {
    return number(text, error);
  }
  bool on_double(double /*value*/, Text text, error_code& error) { return number(text, error); }
  bool on_bool(bool value, error_code& error) { return scalar(value ? "true" : "false", error); }
  bool on_null(error_code& error) { return scalar("null", error); }
  bool on_comment_part(Text /*text*/, error_code& /*error*/) {
    in_comment_ = true;
    return true;
  }
  bool on_comment(Text /*text*/, error_code& /*error*/) {
    in_comment_ = false;
    return true;
  }

  [[nodiscard]] bool open() const { return depth_ > 0 || in_comment_ || !parts_.empty(); }

  std::size_t line = 0;
  std::deque<JsonSplitter::Record> records;

 private:
  std::string quoted(Text last) {
    parts_.append(last.data(), last.size());
    return boost::json::serialize(Text(std::exchange(parts_, {})));
  }
  bool part(Text text, error_code& error) {
    parts_.append(text.data(), text.size());
    return has_room(error);
  }
  bool number(Text last, error_code& error) {
    return scalar(std::exchange(parts_, {}).append(last.data(), last.size()), error);
  }
  bool scalar(std::string_view text, error_code& error) {
    if (depth_ == 0) {
      error = boost::json::error::syntax;
      return false;
    }
    write(text);
    return end_value(error);
  }
  bool open(char bracket, error_code& error) {
    write({&bracket, 1});
    ++depth_;
    return has_room(error);
  }
  bool close(char bracket, error_code& error) {
    json_ += bracket;
    --depth_;
    return end_value(error);
  }
  void write(std::string_view token) {
    if (json_.empty()) {
      record_line_ = line;
    } else if (json_.back() != '{' && json_.back() != '[' && json_.back() != ':') {
      json_ += ',';
    }
    json_ += token;
  }
  bool end_value(error_code& error) {
    if (!has_room(error)) return false;
    if (depth_ == (in_list_ ? 1 : 0)) records.push_back({record_line_, std::exchange(json_, {})});
    return true;
  }
  bool has_room(error_code& error) const {
    if (json_.size() + parts_.size() <= max_record_size) return true;
    error = boost::json::error::object_too_large;
    return false;
  }

  std::string json_;
  std::size_t record_line_ = 0;
  /// Of a string or number that the end of a piece has cut.
  std::string parts_;
  std::size_t depth_ = 0;
  /// The outermost value is an array of records.
  bool in_list_ = false;
  bool in_comment_ = false;
};

boost::json::parse_options splitter_options() {
  boost::json::parse_options options;
  options.max_depth = max_json_depth;
  options.allow_comments = true;
  options.allow_trailing_commas = true;
  return options;
}

/// The parser has stopped `at` that place in the text.
std::string describe_fault(const error_code& error, std::string_view text, std::size_t at) {
  constexpr std::size_t context = 20;
  if (error == boost::json::error::too_deep)
    return fmt::format("it is nested over {} deep", max_json_depth);
  if (error == boost::json::error::object_too_large)
    return fmt::format("the record is over {} MiB", max_record_size / MiB);
  const std::string_view near = trimmed(text.substr(at - std::min(at, context), 2 * context));
  return fmt::format("this is not JSON ({}) {}", error.message(),
                     near == "\n" ? "at the line's end" : "near " + protocol::quote(near));
}

}  // namespace

struct JsonSplitter::State {
  boost::json::basic_parser<RecordWriter> parser{splitter_options()};
  std::size_t opened_on = 0;
  std::string fault;
  std::string padded;
};

JsonSplitter::JsonSplitter() : state_(std::make_unique<State>()) {}
JsonSplitter::JsonSplitter(JsonSplitter&& other) noexcept = default;
JsonSplitter& JsonSplitter::operator=(JsonSplitter&& other) noexcept = default;
JsonSplitter::~JsonSplitter() = default;

void JsonSplitter::add(std::size_t line, std::string_view text) {
  auto& parser = state_->parser;
  parser.handler().line = line;
  // Boost 1.81 looks at the byte after a piece that ends with the end of a comment.
  const char* const padded = state_->padded.assign(text).append(" ").data();
  for (std::size_t at = 0; at < text.size() && state_->fault.empty();) {
    if (!open()) state_->opened_on = line;
    error_code error;
    at += parser.write_some(true, padded + at, text.size() - at, error);
    if (error) {
      state_->fault = describe_fault(error, text, at);
    } else if (parser.done() && (at < text.size() || (text.back() == '\n' && !open()))) {
      // What follows is another value.
      parser.reset();
    }
  }
}

std::optional<JsonSplitter::Record> JsonSplitter::take() {
  std::deque<Record>& records = state_->parser.handler().records;
  if (records.empty()) return std::nullopt;
  Record record = std::move(records.front());
  records.pop_front();
  return record;
}

bool JsonSplitter::open() const {
  return state_->parser.handler().open();
}

std::size_t JsonSplitter::opened_on() const {
  return state_->opened_on;
}

const std::string& JsonSplitter::fault() const {
  return state_->fault;
}

}  // namespace plait::records
