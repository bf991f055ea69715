// `plait query run --file`, which needs no broker.
#include "broker/server/spill_file.hpp"
#include "cli/field_warnings.hpp"
#include "cli/progress_bar.hpp"
#include "cli/query_run.hpp"
#include "cli/record_input.hpp"
#include "protocol/base/text.hpp"
#include "protocol/base/units.hpp"
#include "query_layer/cluster/field_report.hpp"
#include "query_layer/runtime/replay.hpp"

namespace plait::cli {
namespace {

/// What $topic gives: the first pattern, with "_" for its wildcards.
std::string stand_in_topic(const query_layer::Step& plan) {
  std::string topic = query_layer::scans_of(plan).front()->pattern;
  std::ranges::replace_if(topic, [](char each) { return each == '+' || each == '#'; }, '_');
  return topic;
}

/// The members of a message that the plan reads.
std::set<std::string> names_read_by(const query_layer::Step& plan) {
  std::set<std::string> names;
  for (const query_layer::Scan* scan : query_layer::scans_of(plan)) {
    for (const protocol::Field& field : query_layer::fields_read_by(*scan)) {
      if (field.source == protocol::Field::Source::message && !field.path.empty())
        names.insert(std::get<std::string>(field.path.front()));
    }
  }
  return names;
}

/// A spreadsheet saves a date without a format as its count of days, which reads as a Unix time
/// too.
void refuse_day_counts(const query_layer::Step& plan, const records::RecordReader& table,
                       std::string_view row) {
  // The years 2015 to 2034, or two hours of the first day of 1970.
  constexpr int first_day = 42'005;
  constexpr int last_day = 49'309;
  protocol::FieldReader fields;
  fields.load({.payload = row}, {});
  for (const query_layer::Scan* scan : query_layer::scans_of(plan)) {
    if (!scan->clock || scan->any_order || scan->clock->condition().form != protocol::Form::field)
      continue;
    const long double number =
        protocol::as_exact(fields.read(scan->clock->fields().front())).value_or(0);
    if (number < first_day || number >= last_day + 1) continue;
    table.refuse(
        fmt::format("the time {0} may be a spreadsheet's count of days; write ROUND(({0} - 25569) "
                    "* 86400) if it is, or TO_TIMESTAMP({0}) for seconds",
                    protocol::printable(scan->clock->text())));
  }
}

[[noreturn]] void refuse_unreadable_file(const query_layer::Step& plan,
                                         std::string_view first_row) {
  const query_layer::FilterPtr& clock = query_layer::scans_of(plan).front()->clock;
  throw protocol::InputError(fmt::format(
      "no row is a JSON object{}; the first is {}",
      clock ? " with an ISO 8601 or Unix time in " + protocol::printable(clock->text()) : "",
      protocol::printable(first_row, 200)));
}

}  // namespace

Exit run_over_file(const Arguments& arguments, const query_layer::StepPtr& plan,
                   const query_layer::TimeOptions& time) {
  if (arguments.has("spread")) Arguments::refuse("spread", "does not go with --file");
  for (const std::string_view option : {"from", "until"}) {
    if (arguments.has(option))
      Arguments::refuse(option, "does not go with --file; put the times in WHERE");
  }
  records::RecordReader records = open_records(arguments, records::BadLines::pass);
  for (const std::string& name : records.adopt_names(names_read_by(*plan))) {
    tell(fmt::format("the table has no column {}, so that is null", protocol::quote(name)));
  }
  std::error_code unknown;
  const std::uintmax_t size = std::filesystem::file_size(arguments.text("file"), unknown);
  ProgressBar bar(unknown ? 0 : size);
  ResultPrinter printer(arguments);
  const auto flush = [&] {
    bar.hide();
    printer.flush();
  };
  const std::size_t memory = arguments.has("memory")
                                 ? arguments.parsed("memory", protocol::parse_size)
                                 : query_layer::RuntimeOptions().memory_limit;
  const bool follows = arguments.has("follow");
  query_layer::Replay replay(plan, {.time = time, .bounded = !follows}, memory,
                             broker::server::open_spill_file, std::chrono::system_clock::now(),
                             [&](std::string_view json) {
                               printer.print(json);
                               if (printer.full()) flush();
                             });

  const std::string topic = stand_in_topic(*plan);
  std::string first_row;
  FileFields fields(*plan);
  try {
    for (std::uint64_t rows = 0; printer.wants_more(); ++rows) {
      if (unknown && !records.lines().ready()) {
        replay.flush();
        flush();
        fields.tell_unknown_if_due();
      }
      const std::optional<std::string_view> row = records.next();
      if (!row) break;
      if (follows) replay.set_time(std::chrono::system_clock::now());
      if (rows == 0) first_row = row->substr(0, 400);
      if (rows == 0 && records.is_table()) refuse_day_counts(*plan, records, *row);
      if (rows % 256 == 0) bar.show(records.lines().bytes_read());
      fields.observe({.topic = topic, .payload = *row});
      replay.add({.topic = topic, .payload = *row});
    }
    replay.finish();
  } catch (const std::runtime_error&) {
    flush();
    throw;
  }
  flush();
  if (printer.wants_more()) fields.tell_unknown();

  const query_layer::Tally tally = replay.tally();
  if (tally.read > 0 && tally.unreadable == tally.read) refuse_unreadable_file(*plan, first_row);
  if (const std::string text = describe_omissions(tally); !text.empty()) tell(text);
  if (!follows && tally.missed() > 0)
    throw std::runtime_error("the results lack rows, and are not complete");
  return Exit::done;
}

}  // namespace plait::cli
