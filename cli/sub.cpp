#include <climits>
#include <limits>

#include <unistd.h>

#include "cli/command.hpp"
#include "cli/connection.hpp"
#include "cli/listening.hpp"
#include "cli/message_json.hpp"
#include "cli/output.hpp"
#include "cli/stop_signal.hpp"
#include "client/gaps.hpp"
#include "protocol/base/ids.hpp"
#include "protocol/base/limits.hpp"
#include "protocol/base/text.hpp"
#include "protocol/base/units.hpp"
#include "protocol/expression/filter.hpp"
#include "protocol/topic.hpp"
#include "qos/budgets/policy.hpp"

namespace plait::cli {
namespace {

/// Gathers the lines of a burst into few writes.
class MessagePrinter {
 public:
  explicit MessagePrinter(bool json) : json_(json) {}

  void print(const Message& message) {
    if (json_) {
      pending_ += message_json(message);
    } else if (terminal_) {
      pending_ += protocol::printable(message.payload(), protocol::max_payload_size);
    } else {
      pending_ += message.payload();
    }
    pending_ += '\n';
    // The broker sees progress only between writes, and a slow pipe makes room for this much at a
    // time.
    if (pending_.size() >= PIPE_BUF) flush();
  }

  void flush() {
    open_ = open_ && write_output(pending_);
    pending_.clear();
  }

  [[nodiscard]] bool open() const { return open_; }

 private:
  bool json_;
  bool terminal_ = ::isatty(STDOUT_FILENO) != 0;
  bool open_ = true;
  std::string pending_;
};

/// Reports a gap at once, and sums those that follow it into one line a second.
class GapPrinter {
 public:
  GapPrinter() = default;
  GapPrinter(const GapPrinter&) = delete;
  GapPrinter& operator=(const GapPrinter&) = delete;
  ~GapPrinter() { flush(); }

  void add(const Gap& gap) {
    if (gap.cause == GapCause::unreachable) return tell_gap(gap);
    if (pending_ && pending_->reason != gap.reason) flush();
    if (pending_) {
      client::widen(*pending_, gap);
    } else {
      pending_ = gap;
    }
    flush_if_due();
  }

  void flush_if_due() {
    if (pending_ && std::chrono::steady_clock::now() >= quiet_until_) flush();
  }

 private:
  void flush() {
    if (pending_) tell_gap(*std::exchange(pending_, {}));
    quiet_until_ = std::chrono::steady_clock::now() + 1s;
  }

  std::optional<Gap> pending_;
  Instant quiet_until_;
};

/// Acknowledges what has been printed, a few times a second.
class Bookmark {
 public:
  Bookmark(Subscription& subscription, const MessagePrinter& printer, bool named)
      : subscription_(subscription), printer_(printer), named_(named) {}

  [[nodiscard]] bool due() const { return named_ && std::chrono::steady_clock::now() >= due_; }

  /// Call when nothing waits to be printed. A failure is thrown only on the `last` save.
  void save(bool last = false) {
    if (!named_ || !printer_.open()) return;
    try {
      if (std::string position = subscription_.position(); position != saved_) {
        subscription_.acknowledge(last ? 10s : 1s);
        saved_ = std::move(position);
      }
    } catch (const Error&) {
      if (last) throw;
    }
    due_ = std::chrono::steady_clock::now() + 200ms;
  }

 private:
  Subscription& subscription_;
  const MessagePrinter& printer_;
  bool named_;
  std::string saved_;
  Instant due_;
};

std::optional<Message> await_message(Subscription& subscription, GapPrinter& gaps,
                                     Bookmark& bookmark, std::optional<Duration> idle) {
  const Instant deadline = idle ? std::chrono::steady_clock::now() + *idle : never;
  while (true) {
    const Duration left = deadline - std::chrono::steady_clock::now();
    if (left <= 0s) return std::nullopt;
    if (auto message = subscription.next(std::min(left, stop_check_interval))) return message;
    gaps.flush_if_due();
    if (bookmark.due()) bookmark.save();
    if (told_to_stop()) return std::nullopt;
  }
}

Exit run_sub(const Arguments& arguments) {
  const std::string& pattern = arguments.text("PATTERN");
  protocol::check_pattern(pattern);
  constexpr std::uint64_t endless = std::numeric_limits<std::int64_t>::max();
  std::uint64_t wanted = arguments.has("count") ? arguments.integer("count", 0, endless) : endless;
  std::optional<Duration> idle;
  if (arguments.has("idle")) idle = arguments.parsed("idle", protocol::parse_duration);

  MessagePrinter printer(arguments.has("json"));
  GapPrinter gaps;
  SubscribeOptions options{.on_gap = [&](const Gap& gap) {
    printer.flush();
    gaps.add(gap);
  }};
  options.on_budget = [&printer](const BudgetNotice& notice) {
    printer.flush();
    tell("budget: " + to_string(notice));
  };
  if (arguments.has("budget")) options.budget = arguments.parsed("budget", qos::parse_budget);
  options.retained = !arguments.has("no-retained");
  options.latest = arguments.has("latest");
  if (options.latest && arguments.has("group"))
    Arguments::refuse("latest", "does not go with --group");
  if (arguments.has("group")) {
    options.group = arguments.text("group");
    arguments.parsed("group",
                     [&](std::string_view name) { return protocol::group_id(name, pattern); });
  }
  if (arguments.has("where")) {
    options.filter = arguments.parsed("where", protocol::Filter::compile)->text();
  }

  options.from = moment_in(arguments, "from");
  if (arguments.has("name")) options.name = arguments.text("name");
  if (arguments.has("name") && options.name.empty()) Arguments::refuse("name", "it is empty");
  if (arguments.has("forget") && !arguments.has("name"))
    Arguments::refuse("forget", "goes with --name");

  Client client(client_options(arguments, "sub"));
  if (arguments.has("forget")) {
    client.forget_name(options.name);
    return Exit::done;
  }
  catch_stop_signals();
  Subscription subscription = client.subscribe(pattern, std::move(options));
  if (!await_confirmation(subscription)) return Exit::done;
  if ((arguments.has("from") || arguments.has("name")) && !subscription.has_history())
    tell("no durable topic matches, so there is no history");
  Bookmark bookmark(subscription, printer, arguments.has("name"));
  try {
    for (; wanted > 0 && printer.open() && !stop_requested(); --wanted) {
      std::optional<Message> message = subscription.next(0s);
      if (!message) {
        printer.flush();
        message = await_message(subscription, gaps, bookmark, idle);
      }
      if (!message) break;
      gaps.flush_if_due();
      printer.print(*message);
      if (!bookmark.due()) continue;
      printer.flush();
      bookmark.save();
    }
  } catch (const Error&) {
    printer.flush();
    throw;
  }
  printer.flush();
  bookmark.save(true);
  if (arguments.has("position") && printer.open()) tell("position: " + subscription.position());
  return Exit::done;
}

}  // namespace

Command sub_command() {
  return {
      .name = "sub",
      .summary = "Print the messages on a topic pattern as they arrive",
      .details =
          "In a pattern + stands for one level and # for the rest. It says \"subscribed\" on\n"
          "standard error once every reachable broker knows, and reports any gap there.",
      .syntax = with_connection_options(
          {{{"PATTERN"}},
           {{"where", "CONDITION", "An SQL condition on attributes and JSON fields"},
            {"budget", "DURATION", "Ask for this latency from every origin"},
            {"group", "NAME", "Share the messages with the group's other members"},
            {"latest", "", "When behind, skip to each topic's newest message"},
            from_option,
            {"name", "NAME", "Resume durable topics after what was last printed under this name"},
            {"forget", "", "Only drop what is kept under --name"},
            {"position", "", "At the end, show the position for a later --from"},
            {"no-retained", "", "Skip the retained messages"},
            {"count", "N", "End after this many messages"},
            {"idle", "DURATION", "End after this long without a message"},
            {"json", "", "Print topic, payload, attributes, properties, path and more"}}}),
      .examples = {R"(plait sub 'flights/#' --where "altitude < 3000 AND callsign LIKE 'DLH%'")",
                   "plait sub 'logs/+' --json --idle 5s", "plait sub 'prices/#' --budget 50ms"},
      .run = run_sub};
}

}  // namespace plait::cli
