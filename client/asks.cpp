#include "client/asks.hpp"

#include <charconv>
#include <random>

#include <fmt/format.h>

#include "protocol/base/text.hpp"
#include "protocol/base/units.hpp"
#include "protocol/topic.hpp"

namespace plait::client {
namespace {

/// The last level owes nothing to the session's seed, from which its secret follows.
std::string reply_topic_under(std::string_view prefix) {
  std::random_device device;
  std::string topic =
      fmt::format("{}/{:016x}", prefix, std::uniform_int_distribution<std::uint64_t>()(device));
  try {
    protocol::check_topic(prefix);
    protocol::check_topic(topic);
  } catch (const protocol::InputError& error) {
    throw protocol::InputError(fmt::format("the reply prefix: {}", error.what()));
  }
  return topic;
}

}  // namespace

Asks::Asks(Session& session, Callbacks& callbacks, std::string_view prefix)
    : session_(session), callbacks_(callbacks), reply_topic_(reply_topic_under(prefix)) {}

Ask Asks::prepare(protocol::MessageView message, protocol::Properties properties,
                  Duration timeout) {
  protocol::check_topic(message.topic);
  Ask ask{.number = ++last_number_, .topic = std::string(message.topic), .timeout = timeout};
  const std::string correlation = std::to_string(ask.number);
  properties.response_topic = reply_topic_;
  properties.correlation_data = correlation;
  properties.needs_listener = true;
  const Bytes encoded = protocol::encode_properties(properties);
  message.properties = encoded;
  protocol::append_record(ask.record, message);
  ask.deadline = deadline_after(timeout);
  return ask;
}

bool Asks::start(Ask&& ask) {
  if (asks_.size() >= max_asks || unsent_bytes_ >= max_unsent_ask_bytes) {
    throw protocol::InputError(
        fmt::format("too many requests wait: at most {} for a reply, and {} MiB to be sent",
                    max_asks, max_unsent_ask_bytes / MiB));
  }
  if (subscription_ == SubscriptionId::none)
    subscription_ = session_.subscribe({.pattern = reply_topic_, .retained = false});
  const std::uint64_t number = ask.number;
  const bool first_due = ask.deadline < next_deadline();
  deadlines_.emplace(ask.deadline, number);
  unsent_bytes_ += ask.record.size();
  const auto queue = unsent_.try_emplace(ask.topic).first;
  queue->second.insert(number);
  asks_.emplace(number, std::move(ask));
  if (session_.confirmed(subscription_) && send(queue->second)) unsent_.erase(queue);
  return first_due;
}

bool Asks::send(std::set<std::uint64_t>& numbers) {
  for (; !numbers.empty(); numbers.erase(numbers.begin())) {
    Ask& ask = asks_.at(*numbers.begin());
    ByteView record = ask.record;
    Watch watch{std::exchange(ask.on_result, nullptr), ask.number};
    if (!session_.try_publish(protocol::take_record(record), &watch)) {
      ask.on_result = std::move(watch.on_result);
      return false;
    }
    unsent_bytes_ -= std::exchange(ask.record, {}).size();
  }
  return true;
}

void Asks::finish(std::uint64_t number, ReplyOutcome outcome) {
  auto node = asks_.extract(number);
  if (node.empty()) return;
  Ask& ask = node.mapped();
  deadlines_.erase({ask.deadline, number});
  if (!ask.record.empty()) {
    unsent_bytes_ -= ask.record.size();
    const auto queue = unsent_.find(ask.topic);
    queue->second.erase(number);
    if (queue->second.empty()) unsent_.erase(queue);
    if (ask.on_result) {
      callbacks_.post(ResultCall{std::move(ask.on_result),
                                 {PublishResult::Status::refused, "the request was never sent"}});
    }
  }
  if (ask.waiter != nullptr) {
    *ask.waiter = std::move(outcome);
  } else {
    callbacks_.post(ReplyCall{std::move(ask.on_reply), std::move(outcome)});
  }
}

void Asks::fail(std::uint64_t number, std::exception_ptr error) {
  finish(number, std::move(error));
}

void Asks::fail_all(const std::exception_ptr& error) {
  while (!asks_.empty()) finish(asks_.begin()->first, error);
}

void Asks::handle(const Confirmed& confirmed) {
  if (confirmed.error.empty()) return;
  // The next request tries again, as the rules may change.
  subscription_ = SubscriptionId::none;
  fail_all(std::make_exception_ptr(Refused(fmt::format(
      "cannot receive replies: {}; allow that, or choose another reply prefix", confirmed.error))));
}

void Asks::handle(const Delivered& delivered) {
  for (MessageCursor replies = delivered.messages(); !replies.done();) {
    const Message& reply = replies.next();
    const std::string_view text = reply.correlation_data().value_or("");
    std::uint64_t number = 0;
    if (std::from_chars(text.begin(), text.end(), number).ptr == text.end()) finish(number, reply);
  }
  session_.consume(delivered.receipt);
}

void Asks::handle(const AskRefused& refused) {
  const auto found = asks_.find(refused.ask);
  if (found == asks_.end()) return;
  const std::string topic = protocol::quote(found->second.topic);
  finish(refused.ask,
         refused.cause == wire::RefusalCause::no_listener
             ? std::make_exception_ptr(NoListener("nobody listens on " + topic))
             : std::make_exception_ptr(Refused(fmt::format(
                   "the broker refused the request on {}: {}", topic, refused.reason))));
}

void Asks::advance(Instant now) {
  while (next_deadline() <= now) {
    const Ask& ask = asks_.at(deadlines_.begin()->second);
    finish(ask.number, std::make_exception_ptr(NoReply(fmt::format(
                           "no reply on {} within {}{}", protocol::quote(ask.topic),
                           protocol::format_duration(std::max(ask.timeout, Duration::zero())),
                           ask.record.empty() ? "" : ": the request could not be sent"))));
  }
  if (unsent_.empty() || !session_.confirmed(subscription_)) return;
  for (auto at = unsent_.begin(); at != unsent_.end();)
    at = send(at->second) ? unsent_.erase(at) : std::next(at);
}

}  // namespace plait::client
