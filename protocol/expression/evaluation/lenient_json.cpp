#include "protocol/expression/evaluation/lenient_json.hpp"

#include <charconv>

#include <boost/json/basic_parser_impl.hpp>
#include <fmt/format.h>
#include <simdjson.h>

#include "protocol/base/characters.hpp"
#include "protocol/expression/evaluation/json_document.hpp"
#include "protocol/expression/number_text.hpp"

namespace plait::protocol {
namespace {

using NodeKind = JsonTree::Kind;

struct Reading {
  JsonTree tree;
  /// What follows the document.
  ByteView rest;
};

/// NaN, an infinity, or beyond what a float holds.
bool is_no_finite_number(std::string_view token) {
  if (token.starts_with('+')) token.remove_prefix(1);
  double number = 0;
  return std::from_chars(token.begin(), token.end(), number).ptr == token.end();
}

/// Adds a value that has no quotes or brackets, and is not a number as JSON spells one.
void add_bare_word(JsonTree& tree, std::string_view key, std::string_view token) {
  const Datum number = spelled_number(token);
  if (const auto* whole = std::get_if<Integer>(&number)) {
    tree.add(NodeKind::literal, key, fmt::format("{}", *whole));
  } else if (const auto* real = std::get_if<double>(&number)) {
    tree.add(NodeKind::literal, key, fmt::format("{}", *real));
  } else if (const std::optional<bool> truth = as_truth(token)) {
    tree.add(NodeKind::literal, key, *truth ? "true" : "false");
  } else if (equal_ignoring_case(token, "null") || token == "None" || is_no_finite_number(token)) {
    tree.add(NodeKind::literal, key, "null");
  } else {
    tree.add(NodeKind::unreadable, key);
  }
}

/// Each function returns whether the structure is sound.
class OnDemandReader {
 public:
  std::optional<Reading> read(ByteView payload) && {
    const simdjson::padded_string padded(payload);
    simdjson::ondemand::parser parser;
    // As a stream, so that the payload need not end with the document.
    simdjson::ondemand::document_stream stream;
    simdjson::ondemand::document_reference document;
    if (parser.iterate_many(padded, padded.size()).get(stream) != simdjson::SUCCESS ||
        (*stream.begin()).get(document) != simdjson::SUCCESS ||
        !(payload[0] == '{' ? add_object({}, document) : add_array({}, document))) {
      return std::nullopt;
    }
    const char* next = nullptr;
    const std::size_t end = document.current_location().get(next) == simdjson::SUCCESS
                                ? static_cast<std::size_t>(next - padded.data())
                                : payload.size() - stream.truncated_bytes();
    return Reading{std::move(tree_), payload.substr(std::min(end, payload.size()))};
  }

 private:
  template <class Source>
  bool add_object(std::string_view key, Source& source) {
    simdjson::ondemand::object object;
    if (source.get_object().get(object) != simdjson::SUCCESS) return false;
    tree_.add(NodeKind::object, key);
    for (auto entry : object) {
      if (entry.error() != simdjson::SUCCESS) return false;
      simdjson::ondemand::field& member = entry.value_unsafe();
      if (std::string_view name; member.unescaped_key().get(name) != simdjson::SUCCESS) {
        tree_.mark_lossy();
      } else if (!add_value(name, member.value())) {
        return false;
      }
    }
    tree_.close();
    return true;
  }

  template <class Source>
  bool add_array(std::string_view key, Source& source) {
    simdjson::ondemand::array array;
    if (source.get_array().get(array) != simdjson::SUCCESS) return false;
    tree_.add(NodeKind::array, key);
    for (auto entry : array) {
      if (entry.error() != simdjson::SUCCESS || !add_value({}, entry.value_unsafe())) return false;
    }
    tree_.close();
    return true;
  }

  bool add_value(std::string_view key, simdjson::ondemand::value& value) {
    const std::string_view token = value.raw_json_token();
    if (token.empty() || std::string_view(",:]}\0", 5).find(token[0]) != std::string_view::npos)
      return false;
    if (token[0] == '{' || token[0] == '[') {
      // The parser counts the document and the innermost value as levels too.
      if (tree_.depth() + 2 < max_json_depth)
        return token[0] == '{' ? add_object(key, value) : add_array(key, value);
      tree_.add(NodeKind::unreadable, key);
    } else if (std::string_view text; token[0] == '"') {
      const bool readable = value.get_string().get(text) == simdjson::SUCCESS;
      tree_.add(readable ? NodeKind::text : NodeKind::unreadable, key, text);
    } else if (const std::string_view word = without_blanks(token);
               value.get_double().error() == simdjson::SUCCESS ||
               (spells_integer(word) && !word.starts_with('0') && !word.starts_with("-0"))) {
      tree_.add(NodeKind::literal, key, word);
    } else {
      add_bare_word(tree_, key, word);
    }
    return true;
  }

  JsonTree tree_;
};

/// The handler of Boost.JSON's event parser.
class EventReader {
  using Error = boost::system::error_code;
  using Part = boost::json::string_view;

 public:
  static constexpr std::size_t max_array_size = SIZE_MAX;
  static constexpr std::size_t max_object_size = SIZE_MAX;
  static constexpr std::size_t max_string_size = SIZE_MAX;
  static constexpr std::size_t max_key_size = SIZE_MAX;

  static Reading read(ByteView payload) {
    boost::json::parse_options options;
    options.max_depth = max_json_depth;
    options.allow_comments = true;
    options.allow_trailing_commas = true;
    options.allow_invalid_utf8 = true;
    boost::json::basic_parser<EventReader> parser(options);
    Error error;
    const std::size_t end = parser.write_some(false, payload.data(), payload.size(), error);
    EventReader& reader = parser.handler();
    if (reader.tree_.depth() == 0) return {std::move(reader.tree_), payload.substr(end)};
    if (reader.after_value_) reader.tree_.retract_literal();
    return {std::move(reader.tree_), {}};
  }

  bool on_object_begin(Error& /*error*/) { return add(NodeKind::object, {}); }
  bool on_array_begin(Error& /*error*/) { return add(NodeKind::array, {}); }
  bool on_object_end(std::size_t /*size*/, Error& /*error*/) { return close(); }
  bool on_array_end(std::size_t /*size*/, Error& /*error*/) { return close(); }
  bool on_key_part(Part part, std::size_t /*size*/, Error& /*error*/) {
    key_.append(part.data(), part.size());
    after_value_ = false;
    return true;
  }
  bool on_key(Part part, std::size_t size, Error& error) { return on_key_part(part, size, error); }
  bool on_string_part(Part part, std::size_t /*size*/, Error& error) {
    return on_number_part(part, error);
  }
  bool on_string(Part part, std::size_t /*size*/, Error& /*error*/) {
    return add(NodeKind::text, part);
  }
  bool on_number_part(Part part, Error& /*error*/) {
    text_.append(part.data(), part.size());
    return true;
  }
  bool on_int64(std::int64_t /*number*/, Part part, Error& /*error*/) {
    return add(NodeKind::literal, part);
  }
  bool on_uint64(std::uint64_t /*number*/, Part part, Error& /*error*/) {
    return add(NodeKind::literal, part);
  }
  bool on_double(double /*number*/, Part part, Error& /*error*/) {
    return add(NodeKind::literal, part);
  }
  bool on_bool(bool truth, Error& /*error*/) {
    return add(NodeKind::literal, truth ? "true" : "false");
  }
  bool on_null(Error& /*error*/) { return add(NodeKind::literal, "null"); }
  static bool on_document_begin(Error& /*error*/) { return true; }
  static bool on_document_end(Error& /*error*/) { return true; }
  static bool on_comment_part(Part /*part*/, Error& /*error*/) { return true; }
  static bool on_comment(Part /*part*/, Error& /*error*/) { return true; }

 private:
  bool add(NodeKind kind, Part last_part) {
    tree_.add(kind, key_, text_.append(last_part.data(), last_part.size()));
    key_.clear();
    text_.clear();
    after_value_ = true;
    return true;
  }

  bool close() {
    tree_.close();
    after_value_ = false;
    return true;
  }

  JsonTree tree_;
  std::string key_;
  std::string text_;
  /// No key or bracket has yet shown that the last value ended where it seemed to.
  bool after_value_ = false;
};

}  // namespace

JsonTree read_leniently(ByteView payload) {
  payload = without_blanks(payload);
  if (!payload.starts_with('{') && !payload.starts_with('[')) return {};
  std::optional<Reading> reading = OnDemandReader().read(payload);
  if (!reading) reading = EventReader::read(payload);
  if (const std::size_t next = reading->rest.find_first_not_of(", \t\r\n");
      next != ByteView::npos) {
    if (reading->rest[next] == '{') return {};
    reading->tree.mark_lossy();
  }
  return std::move(reading->tree);
}

}  // namespace plait::protocol
