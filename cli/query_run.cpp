#include "cli/query_run.hpp"

#include <atomic>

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
  [[nodiscard]] bool empty() const { return pending_.empty(); }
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

/// The members of a message that the plan reads.
std::set<std::string> names_read_by(const query_layer::Step& plan) {
  std::set<std::string> names;
  const auto add = [&](const std::vector<protocol::Field>& fields) {
    for (const protocol::Field& field : fields) {
      if (!field.path.empty()) names.insert(std::get<std::string>(field.path.front()));
    }
  };
  for (const query_layer::Scan* scan : query_layer::scans_of(plan)) {
    add(scan->fields);
    for (const query_layer::FilterPtr& expression : {scan->filter, scan->clock}) {
      if (expression) add(expression->fields());
    }
  }
  return names;
}

[[noreturn]] void refuse_unreadable_file(const query_layer::Step& plan,
                                         std::string_view first_row) {
  const query_layer::FilterPtr& clock = query_layer::scans_of(plan).front()->clock;
  throw protocol::InputError(fmt::format(
      "no row is a JSON object{}; the first is {}",
      clock ? " with an ISO 8601 or Unix time in " + protocol::printable(clock->text()) : "",
      protocol::printable(first_row, 200)));
}

/// Tells how a query on a broker is doing: its progress through history, the brokers that it waits
/// for and the rows that it has left out.
class RunWatch {
 public:
  RunWatch(Client& client, bool history)
      : client_(client), history_(history), bar_(history ? 100 : 0) {}

  void look_if_due() {
    if (std::chrono::steady_clock::now() >= look_at_) look();
  }
  void hide() { bar_.hide(); }

  void look() {
    boost::json::value runs = boost::json::array();
    try {
      runs = boost::json::parse(client_.request("query runs", {}, 1s));
    } catch (const ConnectionError&) {
      // The lost connection has been told of, and the figures come with the next look.
      runs = boost::json::array();
    }
    for (const boost::json::value& run : runs.as_array()) show(run);
    look_at_ = std::chrono::steady_clock::now() + (history_ ? 250ms : 2s);
  }

 private:
  void show(const boost::json::value& run) {
    Tally tally;
    for (const Omission& each : omissions)
      tally.*each.count = run.at(each.name).to_number<std::uint64_t>();
    if (const std::string text = describe_omissions(tally); !text.empty()) say(text);
    if (history_ && run.at("logs") == 0) say("no durable topic matches, so there is no history");
    for (const boost::json::value& origin : run.at("waiting_for").as_array()) {
      say(fmt::format("waiting: the messages from {} are unreachable for now",
                      protocol::printable(origin.as_string())));
    }
    const auto percent = run.at("history_read_percent").to_number<std::uint64_t>();
    percent < 100 ? bar_.show(percent) : bar_.hide();
  }

  void say(const std::string& text) {
    if (told_.size() > 64) told_.clear();
    if (!told_.insert(text).second) return;
    bar_.hide();
    tell(text);
  }

  Client& client_;
  bool history_;
  ProgressBar bar_;
  std::set<std::string> told_;
  Instant look_at_ = std::chrono::steady_clock::now() + 250ms;
};

}  // namespace

Exit run_over_file(const Arguments& arguments, const query_layer::StepPtr& plan,
                   const query_layer::TimeOptions& time) {
  if (arguments.has("spread")) Arguments::refuse("spread", "does not go with --file");
  for (const std::string_view option : {"from", "until"}) {
    if (arguments.has(option))
      Arguments::refuse(option, "does not go with --file; put the times in WHERE");
  }
  config::RecordReader records = open_records(arguments, config::RecordFormat::text_lines);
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
  if (arguments.has("spread") && !arguments.has("until"))
    Arguments::refuse("spread", "goes with --until");
  ResultPrinter printer(arguments);
  const QueryOptions options{.lateness = time.lateness,
                             .idle = time.idle,
                             .from = moment_in(arguments, "from"),
                             .until = moment_in(arguments, "until"),
                             .spread = arguments.has("spread")};
  const bool history = arguments.has("from") || arguments.has("until");
  ClientOptions connection = client_options(arguments, "query");
  std::atomic<bool> restarted = false;
  // The only gap in a query's results is a lost session, after which it starts afresh.
  connection.on_error = [&](const Error& error) {
    tell(error.what());
    restarted = true;
  };
  Client client(std::move(connection));
  catch_stop_signals();
  Subscription results = client.run_query(sql, options);
  if (!await_confirmation(results)) return Exit::done;
  RunWatch watch(client, history);
  try {
    while (printer.wants_more() && !stop_requested() && !results.finished()) {
      std::optional<Message> result = results.next(0s);
      if (!result || printer.full()) {
        if (!printer.empty()) watch.hide();
        printer.flush();
        watch.look_if_due();
        if (told_to_stop()) break;
      }
      if (!result) result = results.next(stop_check_interval);
      if (history && restarted)
        throw Refused("the broker lost the query, so the results are not complete");
      if (result) printer.print(result->payload());
    }
  } catch (const Error&) {
    printer.flush();
    throw;
  }
  watch.hide();
  printer.flush();
  watch.look();
  return Exit::done;
}

}  // namespace plait::cli
