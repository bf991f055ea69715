#include "cli/query_run.hpp"

#include <boost/json/parse.hpp>
#include <fmt/format.h>

#include "cli/connection.hpp"
#include "cli/listening.hpp"
#include "cli/output.hpp"
#include "cli/progress_bar.hpp"
#include "cli/record_input.hpp"
#include "cli/stop_signal.hpp"
#include "protocol/text.hpp"
#include "protocol/units.hpp"
#include "query_layer/runtime/replay.hpp"

namespace plait::cli {
namespace {

using query_layer::Tally;

struct Omission {
  std::string_view name;
  std::uint64_t Tally::* count;
  std::string_view meaning;
};

constexpr auto omissions = std::to_array<Omission>({
    {"late", &Tally::late, "further behind the newest event than --lateness"},
    {"unreadable", &Tally::unreadable, "not a JSON object, or without a time"},
    {"future", &Tally::future, "over an hour ahead of the clock"},
    {"oversized", &Tally::oversized, "results over the limit for a message"},
    {"lost", &Tally::lost, "in gaps of the input"},
});

/// Empty if nothing was left out.
std::string describe_omissions(const Tally& tally) {
  std::vector<std::string> parts;
  for (const auto& [name, count, meaning] : omissions) {
    if (tally.*count > 0) parts.push_back(fmt::format("{} {} ({})", tally.*count, name, meaning));
  }
  return parts.empty() ? "" : fmt::format("rows left out: {}", fmt::join(parts, ", "));
}

/// Gathers lines into few writes, up to the number that --count allows.
class ResultPrinter {
 public:
  explicit ResultPrinter(const Arguments& arguments)
      : wanted_(arguments.has("count") ? arguments.integer("count", 0, INT64_MAX) : INT64_MAX) {}

  void print(std::string_view json) {
    if (wanted_ == 0) return;
    --wanted_;
    pending_ += json;
    pending_ += '\n';
  }
  void flush() {
    if (!write_output(pending_)) wanted_ = 0;
    pending_.clear();
  }
  [[nodiscard]] bool wants_more() const { return wanted_ > 0; }
  [[nodiscard]] bool full() const { return pending_.size() >= 64 * KiB; }

 private:
  std::uint64_t wanted_;
  std::string pending_;
};

/// What $topic gives: the first pattern, with "_" for its wildcards.
std::string stand_in_topic(const query_layer::Step& plan) {
  std::string topic = query_layer::scans_of(plan).front()->pattern;
  std::ranges::replace_if(topic, [](char each) { return each == '+' || each == '#'; }, '_');
  return topic;
}

[[noreturn]] void refuse_unreadable_file(const query_layer::Step& plan,
                                         std::string_view first_row) {
  const query_layer::FilterPtr& clock = query_layer::scans_of(plan).front()->clock;
  throw protocol::InputError(fmt::format(
      "no row is a JSON object{}; the first is {}",
      clock ? " with an ISO 8601 or Unix time in " + protocol::printable(clock->text()) : "",
      protocol::printable(first_row, 200)));
}

/// Tells of the rows that a live query has left out, when there are more.
class OmissionWatch {
 public:
  explicit OmissionWatch(Client& client) : client_(client) {}

  void look_if_due() {
    if (std::chrono::steady_clock::now() >= look_at_) look();
  }

  void look() {
    Tally tally;
    try {
      const boost::json::value runs = boost::json::parse(client_.request("query runs", {}, 1s));
      for (const boost::json::value& run : runs.as_array()) {
        for (const Omission& each : omissions)
          tally.*each.count += run.at(each.name).to_number<std::uint64_t>();
      }
    } catch (const ConnectionError&) {
      // The lost connection has been told of, and the counts come with the next look.
      tally = {};
    }
    if (std::string text = describe_omissions(tally); !text.empty() && text != told_)
      tell(told_ = std::move(text));
    look_at_ = std::chrono::steady_clock::now() + 2s;
  }

 private:
  Client& client_;
  std::string told_;
  Instant look_at_ = std::chrono::steady_clock::now() + 1s;
};

}  // namespace

Exit run_over_file(const Arguments& arguments, const query_layer::StepPtr& plan,
                   const query_layer::TimeOptions& time) {
  config::RecordReader records = open_records(arguments, config::RecordFormat::text_lines);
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
  query_layer::Replay replay(plan, time, memory, std::chrono::system_clock::now(),
                             [&](std::string_view json) {
                               printer.print(json);
                               if (printer.full()) flush();
                             });

  const std::string topic = stand_in_topic(*plan);
  std::string first_row;
  try {
    for (std::uint64_t rows = 0; printer.wants_more(); ++rows) {
      if (unknown && !records.lines().ready()) {
        replay.flush();
        flush();
      }
      const std::optional<std::string_view> row = records.next();
      if (!row) break;
      if (rows == 0) first_row = row->substr(0, 400);
      if (rows % 256 == 0) bar.show(records.lines().bytes_read());
      replay.add({.topic = topic, .payload = *row});
    }
    replay.finish();
  } catch (const std::runtime_error&) {
    flush();
    throw;
  }
  flush();

  const Tally tally = replay.tally();
  if (tally.read > 0 && tally.unreadable == tally.read) refuse_unreadable_file(*plan, first_row);
  if (const std::string text = describe_omissions(tally); !text.empty()) tell(text);
  return Exit::done;
}

Exit run_live(const Arguments& arguments, const std::string& sql,
              const query_layer::TimeOptions& time) {
  refuse_record_options(arguments, "goes with --file");
  if (arguments.has("memory"))
    Arguments::refuse("memory", "goes with --file; a broker has its own limit");
  ResultPrinter printer(arguments);
  Client client(client_options(arguments, "query"));
  catch_stop_signals();
  Subscription results = client.run_query(sql, {.lateness = time.lateness, .idle = time.idle});
  if (!await_confirmation(results)) return Exit::done;
  OmissionWatch omitted(client);
  try {
    while (printer.wants_more() && !stop_requested()) {
      std::optional<Message> result = results.next(0s);
      if (!result || printer.full()) {
        printer.flush();
        omitted.look_if_due();
        if (told_to_stop()) break;
      }
      if (!result) result = results.next(stop_check_interval);
      if (result) printer.print(result->payload());
    }
  } catch (const Error&) {
    printer.flush();
    throw;
  }
  printer.flush();
  omitted.look();
  return Exit::done;
}

}  // namespace plait::cli
