#include "lab/demo_feed.hpp"

#include <fmt/format.h>

#include "protocol/base/text.hpp"
#include "protocol/expression/filter.hpp"
#include "records/record_reader.hpp"

namespace plait::lab {

std::vector<std::string> read_feed(const std::filesystem::path& file, std::size_t most,
                                   const records::Notes& notes) {
  using enum records::RecordFormat;
  const records::RecordFormat format = records::format_of(file);
  records::RecordReader reader(file, format == lines ? json : format, {}, notes);
  const std::string name = protocol::printable(file.string());
  std::vector<std::string> records;
  while (records.size() < most) {
    const std::optional<std::string_view> record = reader.next();
    if (!record) break;
    if (record->size() > max_demo_record_size) {
      throw protocol::InputError(fmt::format("{}: record {} is over the demo's limit of {} KiB",
                                             name, records.size() + 1, max_demo_record_size / KiB));
    }
    records.emplace_back(*record);
  }
  if (records.empty()) throw protocol::InputError(name + " holds no records");
  return records;
}

DemoFeed::DemoFeed(std::vector<std::string> records, std::string filter)
    : records_(std::move(records)), filter_(std::move(filter)) {
  const protocol::Filter condition(filter_);
  protocol::FieldReader fields;
  for (const std::string& payload : records_) {
    fields.load({.payload = payload}, {});
    passes_.push_back(condition.accepts(fields));
  }
  if (wanted(size()).empty()) {
    throw protocol::InputError(
        fmt::format("{} passes none of the {} records, the first of which is {}",
                    protocol::quote(filter_), size(), protocol::printable(record(0), 200)));
  }
}

std::vector<std::int64_t> DemoFeed::wanted(std::int64_t end) const {
  std::vector<std::int64_t> numbers;
  for (std::int64_t number = 0; number < end; ++number) {
    if (passes_[number % size()]) numbers.push_back(number);
  }
  return numbers;
}

}  // namespace plait::lab
