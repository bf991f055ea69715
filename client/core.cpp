#include "client/core.hpp"

#include <fmt/format.h>

#include "protocol/base/text.hpp"
#include "protocol/base/units.hpp"

namespace plait::client {

Refused describe(const PublishRefused& refused) {
  return Refused{fmt::format("the broker refused {} message{}: {}", refused.count,
                             refused.count == 1 ? "" : "s", refused.reason)};
}

Core::Core(ClientOptions options, std::unique_ptr<Transport> transport, std::uint64_t seed)
    : options_(std::move(options)),
      transport_(std::move(transport)),
      session_(options_.name, seed, {options_.user, options_.password}, options_.follow_handovers) {
  if (options_.brokers.empty()) throw protocol::InputError("the list of brokers is empty");
  for (const std::string& broker : options_.brokers) {
    brokers_.push_back({protocol::Address::parse(broker), "no answer"});
  }
  connection_.reason = "no broker has answered yet";
}

void Core::wait_for_first_connection() {
  if (options_.connect_timeout <= Duration::zero()) return;
  Lock lock(mutex_);
  const bool settled = wait_for(changed_, lock, options_.connect_timeout, [&] {
    return ever_connected_ || rejected() ||
           (!options_.wait_for_broker && !timed_out_ && refusals_ >= brokers_.size());
  });
  if (ever_connected_) return;
  check_not_rejected();
  const std::string within =
      settled ? "" : " within " + protocol::format_duration(options_.connect_timeout);
  throw ConnectionError(
      fmt::format("cannot connect to a broker{}: {}", within, describe_failures()));
}

std::string Core::describe_failures() const {
  std::string text;
  for (const Broker& broker : brokers_) {
    text += fmt::format("{}{}: {}", text.empty() ? "" : "; ", broker.address.to_string(),
                        broker.failure);
  }
  return text;
}

ConnectionEvent Core::connection() {
  const Lock lock(mutex_);
  return connection_;
}

void Core::check_running() const {
  if (phase_ != Phase::running) throw ClientClosed("the client is closed");
}

void Core::check_not_rejected() const {
  if (rejected()) throw AuthenticationError(rejection_);
}

bool Core::must_not_wait() const {
  return !session_.connected() && callbacks_.caller_is_awaited();
}

void Core::wake_writer() {
  if (!writer_idle_ || !session_.has_output()) return;
  writer_idle_ = false;
  transport_->wake();
}

std::string Core::request(std::string_view command, const RequestArguments& arguments,
                          Duration timeout) {
  std::vector<std::string> flat;
  for (const auto& [name, value] : arguments) flat.insert(flat.end(), {name, value});

  Lock lock(mutex_);
  check_running();
  const RequestId id = session_.request(std::string(command), std::move(flat));
  wake_writer();
  wait_for(changed_, lock, timeout,
           [&] { return answers_.contains(id) || phase_ != Phase::running || rejected(); });
  const auto node = answers_.extract(id);
  if (node.empty()) {
    session_.cancel(id);
    check_running();
    check_not_rejected();
    throw ConnectionError(fmt::format("request {}: no answer within {}", protocol::quote(command),
                                      protocol::format_duration(timeout)));
  }
  Answered& answer = node.mapped();
  if (!answer.outcome) {
    throw ConnectionError(fmt::format("request {}: the connection ended first: {}",
                                      protocol::quote(command), answer.text));
  }
  if (answer.outcome == wire::Outcome::bad_input) throw BadInput(answer.text);
  if (answer.outcome != wire::Outcome::done) throw Refused(answer.text);
  return std::move(answer.text);
}

MailboxPtr Core::subscribe(std::string_view pattern, MessageHandler on_message,
                           SubscribeOptions options) {
  if (options.budget) protocol::check_budget(*options.budget);
  SubscriptionSpec spec{
      .pattern = std::string(pattern),
      .filter = std::exchange(options.filter, {}),
      .budget = options.budget.value_or(Duration::zero()),
      .group = options.group,
      .retained = options.retained && options.from.empty() && options.name.empty(),
      .from = options.from,
      .name = options.name,
      .latest = options.latest,
      .settles = !options.group.empty()};
  check_subscription(spec);
  return open(std::move(spec), std::move(on_message), std::move(options));
}

MailboxPtr Core::run_query(std::string_view sql, const QueryOptions& options,
                           MessageHandler on_result) {
  if (sql.empty() || sql.size() > protocol::max_statement_size) {
    throw protocol::InputError(
        fmt::format("a query has from 1 byte to {} KiB", protocol::max_statement_size / KiB));
  }
  if (options.corrections < 0s) throw protocol::InputError("a correction time cannot be negative");
  if (!options.on.empty()) throw protocol::InputError("run_query runs at the client's own broker");
  if (!options.from.empty()) std::ignore = protocol::Position::parse(options.from);
  return open({.query = std::string(sql),
               .lateness = options.lateness,
               .idle = options.idle,
               .corrections = options.corrections,
               .from = options.from,
               .until = options.until.empty() ? WallTime() : protocol::parse_time(options.until),
               .spread = options.spread},
              std::move(on_result), {.on_gap = options.on_gap});
}

MailboxPtr Core::open(SubscriptionSpec spec, MessageHandler on_message, SubscribeOptions options) {
  MailboxPtr mailbox(new Mailbox{spec.query.empty() ? spec.pattern : spec.query,
                                 std::move(on_message), std::move(options),
                                 mailboxes_.make_inbox(!spec.group.empty(), spec.latest)});
  const Lock lock(mutex_);
  check_running();
  mailboxes_.open(mailbox, std::move(spec));
  wake_writer();
  return mailbox;
}

bool Core::wait_confirmed(Mailbox& mailbox, Duration timeout) {
  Lock lock(mutex_);
  wait_for(mailbox.changed, lock, timeout,
           [&] { return !mailbox.active || session_.confirmed(mailbox.id) || rejected(); });
  if (!mailbox.refusal.empty()) throw Refused(mailbox.refusal);
  if (mailbox.active) check_not_rejected();
  return session_.confirmed(mailbox.id);
}

std::vector<std::string> Core::unreachable(const Mailbox& mailbox) {
  const Lock lock(mutex_);
  return mailbox.unreachable;
}

bool Core::has_history(const Mailbox& mailbox) {
  const Lock lock(mutex_);
  return mailbox.has_history;
}

bool Core::durable(const Mailbox& mailbox) {
  const Lock lock(mutex_);
  return mailbox.durable;
}

bool Core::finished(const Mailbox& mailbox) {
  const Lock lock(mutex_);
  return mailbox.finished && mailbox.inbox.empty() && !callbacks_.runs(mailbox);
}

CloseResult Core::close(Duration timeout) {
  Lock lock(mutex_);
  pulled_.leave_all();
  callbacks_.settle_own_job();
  if (phase_ == Phase::running) {
    phase_ = Phase::flushing;
    asks_.fail_all(std::make_exception_ptr(ClientClosed("the client was closed before the reply")));
    // First, so that the flush does not wait for a broker that waits for this client to consume.
    mailboxes_.end_all();
    wake_writer();
    changed_.notify_all();
    wait_for(changed_, lock, timeout, [&] {
      return (session_.unacknowledged() == 0 && verdicts_sent_ == session_.verdicts_given()) ||
             rejected();
    });
    phase_ = Phase::finishing;
    changed_.notify_all();
    callbacks_.wait_for_job(lock);
    phase_ = Phase::leaving;
    transport_->wake();
  }
  changed_.wait(lock, [&] { return phase_ == Phase::closed; });
  callbacks_.stop(lock);
  return {session_.unacknowledged()};
}

void Core::close_unattended() {
  Lock lock(mutex_);
  const bool first = phase_ == Phase::running;
  lock.unlock();
  const CloseResult result = close(options_.close_timeout);
  if (first && result.unacknowledged > 0) {
    callbacks_.report(
        Error(fmt::format("closed with {} published message{} not acknowledged",
                          result.unacknowledged, result.unacknowledged == 1 ? "" : "s")));
  }
}

void Core::run_callbacks() {
  Lock lock(mutex_);
  callbacks_.run(lock, [this] { wake_writer(); }, [this] { changed_.notify_all(); });
}

}  // namespace plait::client
