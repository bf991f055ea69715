#include "lab/sim/ledger.hpp"

#include <utility>

#include <fmt/format.h>

namespace plait::lab::sim {

MessageId Ledger::published(std::string publisher, std::string topic, std::int64_t value) {
  messages_.push_back({std::move(publisher), std::move(topic), value, clock_.now()});
  return MessageId{messages_.size() - 1};
}

void Ledger::acknowledged(MessageId message, std::span<const Instance> origins) {
  messages_.at(std::size_t(message)).origins = {origins.begin(), origins.end()};
}

ReaderId Ledger::subscribed(std::string name, Wants wants) {
  readers_.push_back({std::move(name), std::move(wants)});
  return ReaderId{readers_.size() - 1};
}

void Ledger::requested(ReaderId reader, const Instance& broker) {
  at(reader).sessions.push_back({broker, clock_.now()});
}

bool Ledger::is_requested(ReaderId reader) const {
  return !readers_.at(std::size_t(reader)).sessions.empty();
}

void Ledger::confirmed(ReaderId reader, std::vector<std::string> unreachable,
                       Instant hubs_started) {
  Session& session = at(reader).sessions.back();
  if (session.confirmed != never) return;
  session.confirmed = clock_.now();
  session.unreachable = std::move(unreachable);
  session.hubs_started = hubs_started;
}

void Ledger::delivered(ReaderId reader, MessageId message) {
  Reader& to = at(reader);
  const Message& sent = at(message);
  MessageId& newest = to.newest[{sent.publisher, sent.topic}];
  if (!to.seen.insert(message).second) {
    violations_.push_back(describe(to, "got a duplicate of", message));
  } else if (to.left || !to.wants(sent)) {
    violations_.push_back(describe(to, "did not want", message));
  } else if (message < newest) {
    violations_.push_back(describe(to, "got out of order", message));
  }
  newest = std::max(newest, message);
  to.sessions.back().deliveries.emplace(message, clock_.now());
}

void Ledger::gap(ReaderId reader, Cause cause, std::string origin, std::uint64_t count) {
  Reader& to = at(reader);
  if (cause == Cause::new_session) {
    to.sessions_reported = to.sessions.size() - 1;
  } else {
    to.sessions.back().gaps.push_back({cause, std::move(origin), count, clock_.now()});
  }
}

void Ledger::unsubscribed(ReaderId reader) {
  at(reader).left = true;
}

bool Ledger::all_delivered_since(MessageId first) const {
  for (const Reader& reader : readers_) {
    if (reader.left) continue;
    for (auto id = std::size_t(first); id < messages_.size(); ++id) {
      if (reader.wants(messages_[id]) && !reader.seen.contains(MessageId{id})) return false;
    }
  }
  return true;
}

std::string Ledger::describe(const Reader& reader, std::string_view what, MessageId id) const {
  const Message& message = at(id);
  std::string origins;
  for (const Instance& origin : message.origins) origins += " to " + origin.broker;
  return fmt::format("{} {} message {} of {} on {}, published at {} ms{}", reader.name, what,
                     std::size_t(id), message.publisher, message.topic,
                     protocol::to_millis(message.published.time_since_epoch()), origins);
}

}  // namespace plait::lab::sim
