#include "cli/record_input.hpp"

#include <boost/algorithm/string/predicate.hpp>
#include <fmt/format.h>
#include <unistd.h>

#include "cli/output.hpp"
#include "protocol/base/text.hpp"

namespace plait::cli {
namespace {

template <class Value>
Value choice(std::string_view word,
             std::initializer_list<std::pair<std::string_view, Value>> choices) {
  std::vector<std::string_view> known;
  for (const auto& [name, value] : choices) {
    if (boost::iequals(word, name)) return value;
    known.push_back(name);
  }
  throw protocol::InputError(
      fmt::format("{} is unknown{}", protocol::quote(word), protocol::suggestion(word, known)));
}

records::RecordFormat parse_record_format(std::string_view word) {
  using enum records::RecordFormat;
  return choice<records::RecordFormat>(
      word,
      {{"lines", lines}, {"jsonl", json_lines}, {"json", json}, {"csv", table}, {"tsv", table}});
}

records::DecimalMark parse_decimal_mark(std::string_view word) {
  using enum records::DecimalMark;
  if (word == "." || word == ",") return word == "." ? point : comma;
  return choice<records::DecimalMark>(word, {{"point", point}, {"comma", comma}});
}

char parse_separator(std::string_view word) {
  if (word == "tab" || word == "\\t") return '\t';
  if (word.size() == 1 && word != "\"" && word != "\n") return word.front();
  throw protocol::InputError(fmt::format("{} is not one character, or tab", protocol::quote(word)));
}

}  // namespace

Syntax with_record_options(Syntax syntax) {
  syntax.options.insert(
      syntax.options.end(),
      {{"format", "FORMAT", "lines, jsonl, json, csv or tsv, whatever the file's extension"},
       {"separator", "CHARACTER", "What separates a table's cells, if it is misjudged"},
       {"header", "LINE", "The line of a table's column names, if it is misjudged"},
       {"decimal", "MARK", "point or comma, in a table's numbers"},
       {.name = "text",
        .value = "COLUMN",
        .help = "A table's column that is text, whatever it spells. Can be repeated",
        .repeats = true}});
  return syntax;
}

void refuse_record_options(const Arguments& arguments, std::string_view reason) {
  for (const std::string_view option :
       {"file", "format", "separator", "header", "decimal", "text"}) {
    if (arguments.has(option)) Arguments::refuse(option, reason);
  }
}

records::RecordReader open_records(const Arguments& arguments, records::BadLines bad_lines) {
  const std::string path = arguments.has("file") ? arguments.text("file") : "-";
  records::RecordFormat format = arguments.has("format")
                                     ? arguments.parsed("format", parse_record_format)
                                     : records::format_of(path);
  if (bad_lines == records::BadLines::pass && format == records::RecordFormat::lines) {
    format =
        arguments.has("format") ? records::RecordFormat::json_lines : records::RecordFormat::json;
  }
  for (const std::string_view option : {"separator", "header", "decimal", "text"}) {
    if (arguments.has(option) && format != records::RecordFormat::table) {
      Arguments::refuse(option, "only a table has one; add --format csv");
    }
  }
  records::TableOptions table;
  if (arguments.has("separator")) table.separator = arguments.parsed("separator", parse_separator);
  if (arguments.has("header")) table.header_line = arguments.integer("header", 1, 1'000'000);
  if (arguments.has("decimal"))
    table.decimal_mark = arguments.parsed("decimal", parse_decimal_mark);
  for (const std::string& column : arguments.all("text")) table.text_columns.push_back(column);
  if (path == "-" && ::isatty(STDIN_FILENO) != 0) tell("type a message a line; Ctrl-D ends");
  return {path, format, table, tell, bad_lines};
}

}  // namespace plait::cli
