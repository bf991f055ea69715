#include "cli/sub_loop.hpp"

#include <fmt/format.h>

#include "cli/listening.hpp"
#include "cli/output.hpp"
#include "cli/stop_signal.hpp"
#include "cli/sub_bookmark.hpp"
#include "cli/sub_exec.hpp"
#include "cli/sub_printer.hpp"
#include "protocol/base/text.hpp"

namespace plait::cli {
namespace {

/// How long the end waits for a broker to take the last verdicts and replies.
constexpr Duration last_flush_limit = 5s;

void tell_refused_reply(const PublishResult& result) {
  if (result.status == PublishResult::Status::refused)
    tell("the broker refused a reply: " + result.reason);
}

class SubLoop {
 public:
  SubLoop(Client& client, const SubPlan& plan)
      : client_(client), plan_(plan), subscription_(client.subscribe(plan.pattern, options())) {}

  void run() {
    if (!await_confirmation(subscription_)) return;
    if (!(plan_.options.from + plan_.options.name).empty() && !subscription_.has_history())
      tell("no durable topic matches, so there is no history");
    Bookmark bookmark(client_, subscription_, plan_.options.name);
    try {
      take_messages(bookmark);
    } catch (const Error&) {
      printer_.flush();
      throw;
    }
    flush(bookmark);
    // Ctrl-C ends a pipe's reader too, which is no failure of the reader's.
    bookmark.finish(reader_left_ || (!printer_.open() && !stop_requested()));
    if (!failure_.empty()) {
      if (stop_requested()) return;
      throw std::runtime_error(failure_ + "; --name resumes at that message");
    }
    if (plan_.shows_position && printer_.open()) tell("position: " + subscription_.position());
    subscription_.unsubscribe();
    if (client_.flush(last_flush_limit)) return;
    client_.close(0s);
    throw std::runtime_error("no broker took the last acknowledgements or replies");
  }

 private:
  SubscribeOptions options() {
    SubscribeOptions options = plan_.options;
    options.manual_ack = true;
    options.on_gap = [this](const Gap& gap) {
      printer_.flush();
      gaps_.add(gap);
    };
    options.on_budget = [this](const BudgetNotice& notice) {
      printer_.flush();
      tell("budget: " + to_string(notice));
    };
    return options;
  }

  void take_messages(Bookmark& bookmark) {
    for (std::uint64_t left = plan_.count; left > 0 && printer_.open() && !stop_requested();
         --left) {
      std::optional<Message> message = subscription_.next(0s);
      if (!message) {
        flush(bookmark);
        message = await_message(bookmark);
      }
      if (!message) return;
      gaps_.flush_if_due();
      plan_.command.empty() ? printer_.print(*message) : execute(*message);
      if (!failure_.empty()) return;
      const bool due = bookmark.due();
      if (due || printer_.caught_up()) flush(bookmark);
      if (due) bookmark.save();
    }
  }

  void flush(Bookmark& bookmark) {
    printer_.flush();
    if (printer_.open() && failure_.empty()) bookmark.mark(printer_.written());
  }

  std::optional<Message> await_message(Bookmark& bookmark) {
    const Instant deadline = plan_.idle ? std::chrono::steady_clock::now() + *plan_.idle : never;
    while (printer_.open()) {
      const Duration left = deadline - std::chrono::steady_clock::now();
      if (left <= 0s) break;
      if (auto message = subscription_.next(std::min(left, stop_check_interval))) return message;
      gaps_.flush_if_due();
      if (bookmark.due()) bookmark.save();
      if (!told_to_stop()) continue;
      reader_left_ = !stop_requested();
      break;
    }
    return std::nullopt;
  }

  void execute(const Message& message) {
    jobs_.hold(message);
    const bool replies = plan_.replies && message.response_topic();
    const CommandOutcome outcome = run_for_message(plan_.command, message, replies);
    if (outcome.failure.empty()) {
      if (replies) client_.reply(message, outcome.output, {}, {.on_result = tell_refused_reply});
      return jobs_.acknowledge();
    }
    jobs_.refuse(outcome.failure);
    std::string line = fmt::format("{}: {}", protocol::quote(message.topic()), outcome.failure);
    if (message.tries() > 0) line += fmt::format(", at try {}", message.tries());
    if (plan_.options.name.empty()) return tell(line);
    failure_ = std::move(line);
  }

  Client& client_;
  const SubPlan& plan_;
  HeldJobs jobs_;
  MessagePrinter printer_{plan_.json, jobs_};
  GapPrinter gaps_;
  Subscription subscription_;
  bool reader_left_ = false;
  /// Why a named subscription stops before its last message.
  std::string failure_;
};

}  // namespace

void follow_subscription(Client& client, const SubPlan& plan) {
  SubLoop(client, plan).run();
}

}  // namespace plait::cli
