#include "records/record_reader.hpp"

#include <boost/algorithm/string/predicate.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include "protocol/base/errors.hpp"
#include "protocol/base/text.hpp"

namespace plait::records {
namespace {

using Source = std::variant<LineReader, JsonReader, TableReader>;

Source open_source(const std::filesystem::path& path, RecordFormat format,
                   const TableOptions& options, Notes notes, BadLines bad_lines) {
  if (format == RecordFormat::table) return TableReader(path, options, std::move(notes));
  if (format == RecordFormat::lines) return LineReader(path, LineReader::Content::bytes);
  return JsonReader(path, format == RecordFormat::json, bad_lines, std::move(notes));
}

std::string json_key(const std::string& name) {
  return boost::json::serialize(boost::json::string_view(name)) + ':';
}

std::string cell_as_json(TableReader& table, const Row& row, std::size_t column) {
  const std::string& cell = row.cells[column];
  if (cell.empty()) return "null";
  if (table.is_text(column)) return boost::json::serialize(boost::json::string_view(cell));
  if (std::optional<std::string> number = table.number(row, column)) return std::move(*number);
  if (cell == "true" || cell == "True" || cell == "TRUE") return "true";
  if (cell == "false" || cell == "False" || cell == "FALSE") return "false";
  return boost::json::serialize(boost::json::string_view(cell));
}

}  // namespace

RecordFormat format_of(const std::filesystem::path& path) {
  const auto is_one_of = [&](std::initializer_list<std::string_view> extensions) {
    return std::ranges::any_of(extensions, [&](std::string_view extension) {
      return boost::iequals(path.extension().native(), extension);
    });
  };
  if (is_one_of({".csv", ".tsv"})) return RecordFormat::table;
  if (is_one_of({".jsonl", ".ndjson"})) return RecordFormat::json_lines;
  if (is_one_of({".json"})) return RecordFormat::json;
  if (is_one_of({".xlsx", ".xls", ".ods", ".parquet", ".gz", ".zip", ".zst", ".xz", ".bz2"})) {
    throw protocol::InputError(fmt::format("{} is not text; unpack it, or save it as CSV",
                                           protocol::printable(path.native())));
  }
  return RecordFormat::lines;
}

RecordReader::RecordReader(const std::filesystem::path& path, RecordFormat format,
                           const TableOptions& options, Notes notes, BadLines bad_lines)
    : source_(open_source(path, format, options, std::move(notes), bad_lines)) {
  if (const auto* table = std::get_if<TableReader>(&source_)) {
    for (const std::string& name : table->columns()) {
      keys_.push_back(json_key(name));
    }
  }
}

std::vector<std::string> RecordReader::adopt_names(const std::set<std::string>& names) {
  std::vector<std::string> missing;
  const auto* table = std::get_if<TableReader>(&source_);
  if (table == nullptr) return missing;
  const std::vector<std::string>& columns = table->columns();
  for (const std::string& name : names) {
    if (std::ranges::count(columns, name) > 0) continue;
    const auto alike = std::ranges::find_if(columns, [&](const std::string& column) {
      return boost::iequals(column, name) && !names.contains(column);
    });
    if (alike == columns.end()) {
      missing.push_back(name);
    } else {
      keys_[alike - columns.begin()] = json_key(name);
    }
  }
  return missing;
}

std::optional<std::string_view> RecordReader::next() {
  ++count_;
  if (auto* table = std::get_if<TableReader>(&source_)) return next_object(*table);
  if (auto* lines = std::get_if<LineReader>(&source_)) return next_line(*lines);
  auto& json = std::get<JsonReader>(source_);
  const std::optional<std::string_view> record = json.next();
  line_ = json.line();
  return record;
}

void RecordReader::refuse(std::string_view cause) const {
  lines().refuse(line_, fmt::format("in record {}, {}", count_, cause));
}

const LineReader& RecordReader::lines() const {
  if (const auto* table = std::get_if<TableReader>(&source_)) return table->lines();
  if (const auto* json = std::get_if<JsonReader>(&source_)) return json->lines();
  return std::get<LineReader>(source_);
}

std::optional<std::string_view> RecordReader::next_line(LineReader& lines) {
  std::optional<std::string_view> line = lines.next();
  while (line && trimmed(*line).empty()) line = lines.next();
  line_ = lines.line();
  return line;
}

std::optional<std::string_view> RecordReader::next_object(TableReader& table) {
  const std::optional<Row> row = table.next();
  if (!row) return std::nullopt;
  line_ = row->line;
  object_.clear();
  for (std::size_t column = 0; column < keys_.size(); ++column) {
    object_ += column == 0 ? '{' : ',';
    object_ += keys_[column];
    object_ += cell_as_json(table, *row, column);
  }
  object_ += '}';
  if (object_.size() > max_record_size) {
    table.refuse(*row, fmt::format("as JSON the row is over {} MiB", max_record_size / MiB));
  }
  return object_;
}

}  // namespace plait::records
