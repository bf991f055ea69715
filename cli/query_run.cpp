#include "cli/query_run.hpp"

#include <atomic>

#include <boost/json/parse.hpp>

#include "cli/connection.hpp"
#include "cli/field_warnings.hpp"
#include "cli/listening.hpp"
#include "cli/progress_bar.hpp"
#include "cli/record_input.hpp"
#include "cli/stop_signal.hpp"
#include "protocol/base/text.hpp"
#include "protocol/base/units.hpp"

namespace plait::cli {
namespace {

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
  [[nodiscard]] bool all_unreadable() const { return all_unreadable_; }

  void look() {
    boost::json::value runs = boost::json::array();
    try {
      runs = boost::json::parse(client_.request("query runs", {}, 1s));
    } catch (const ConnectionError&) {
      // The lost connection has been reported already, and the next poll brings the figures.
      runs = boost::json::array();
    }
    for (const boost::json::value& run : runs.as_array()) show(run);
    look_at_ = std::chrono::steady_clock::now() + (history_ ? 250ms : 2s);
  }

 private:
  void show(const boost::json::value& run) {
    for (const std::string& warning : field_warnings_.of(run)) say(warning);
    query_layer::Tally tally;
    for (const Omission& each : omissions)
      tally.*each.count = run.at(each.name).to_number<std::uint64_t>();
    all_unreadable_ = tally.unreadable > 0 && run.at("rows_in") == tally.unreadable;
    if (const std::string text = describe_omissions(tally); !text.empty()) say(text);
    if (history_ && run.at("logs") == 0) say("no durable topic matches, so there is no history");
    for (const boost::json::value& origin : run.at("waiting_for").as_array()) {
      say(fmt::format("waiting: the messages from {} are unreachable for now",
                      protocol::printable(origin.as_string())));
    }
    if (const boost::json::value* skews = run.as_object().if_contains("clock_skew_ms")) {
      for (const auto& [broker, skew] : skews->as_object()) {
        if (skewed_.emplace(broker).second)
          say(describe_skew(broker, skew.to_number<std::int64_t>()));
      }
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
  bool all_unreadable_ = false;
  ProgressBar bar_;
  std::set<std::string> told_;
  std::set<std::string> skewed_;
  NewFieldWarnings field_warnings_;
  Instant look_at_ = std::chrono::steady_clock::now() + 250ms;
};

}  // namespace

std::string describe_skew(std::string_view broker, std::int64_t millis) {
  const auto length =
      std::chrono::round<std::chrono::seconds>(std::chrono::milliseconds(std::abs(millis)));
  return fmt::format("the times from {} are {} {} the clock of the query's broker",
                     protocol::printable(broker), protocol::format_duration(length),
                     millis > 0 ? "ahead of" : "behind");
}

Exit run_live(const Arguments& arguments, const std::string& sql,
              const query_layer::TimeOptions& time) {
  refuse_record_options(arguments, "goes with --file");
  if (arguments.has("follow")) Arguments::refuse("follow", "goes with --file");
  if (arguments.has("memory"))
    Arguments::refuse("memory", "goes with --file; a broker has its own limit");
  if (arguments.has("spread") && !arguments.has("until"))
    Arguments::refuse("spread", "goes with --until");
  ResultPrinter printer(arguments);
  std::atomic<bool> restarted = false;
  std::atomic<bool> incomplete = false;
  // The watch tells of the rows that were left out.
  const auto handle_gap = [&](const Gap& gap) {
    if (gap.cause != GapCause::query_loss) tell(to_string(gap));
    (gap.cause == GapCause::query_loss ? incomplete : restarted) = true;
  };
  const QueryOptions options{.lateness = time.lateness,
                             .idle = time.idle,
                             .from = moment_in(arguments, "from"),
                             .until = moment_in(arguments, "until"),
                             .spread = arguments.has("spread"),
                             .corrections = time.corrections,
                             .on_gap = handle_gap};
  const bool history = arguments.has("from") || arguments.has("until");
  ClientOptions connection = client_options(arguments, "query");
  connection.on_error = [](const Error& error) { tell(error.what()); };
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
  if (watch.all_unreadable() && arguments.has("until"))
    throw protocol::InputError("no row could be read");
  if (incomplete && arguments.has("until"))
    throw Refused("the results lack rows, and are not complete");
  return Exit::done;
}

}  // namespace plait::cli
