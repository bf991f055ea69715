#include "kafka/publisher.hpp"

#include <utility>

#include <fmt/format.h>

#include "protocol/base/back_off.hpp"
#include "protocol/base/limits.hpp"
#include "protocol/base/text.hpp"

namespace plait::kafka {
namespace {

constexpr std::size_t max_unpublished_bytes = 32 * MiB;
constexpr protocol::BackOff republishing{100ms, 5s};

}  // namespace

bool Publisher::has_room() const {
  return bytes_ < max_unpublished_bytes;
}

void Publisher::add(const rd_kafka_message_t& record, std::optional<Publication> message) {
  const std::uint64_t number = end();
  const bool done = !message;
  const Entry& added =
      window_.emplace_back(Entry{{rd_kafka_topic_name(record.rkt), record.partition},
                                 record.offset,
                                 std::move(message).value_or(Publication()),
                                 done});
  bytes_ += added.message.size();
  if (done) return;
  if (!added.message.order_key.empty()) {
    const auto [last, fresh] = last_of_key_.try_emplace(added.message.order_key, number);
    if (!fresh) {
      entry(std::exchange(last->second, number)).successor = number;
      return;
    }
  }
  ready_.push(number);
}

void Publisher::advance(Offsets& offsets) {
  Answers answers;
  {
    const std::scoped_lock lock(mutex_);
    answers.swap(answers_);
  }
  for (const auto& [number, result] : answers) handle_answer(number, result);
  for (; !window_.empty() && window_.front().done; ++first_) {
    offsets[window_.front().partition] = window_.front().offset + 1;
    bytes_ -= window_.front().message.size();
    window_.pop_front();
  }
  while (!ready_.empty() && (pause_ == 0s || (in_flight_ == 0 && now() >= retry_at_)) &&
         publish(ready_.top())) {
    if (pause_ > 0s) probe_ = ready_.top();
    ready_.pop();
    ++in_flight_;
  }
}

void Publisher::handle_answer(std::uint64_t number, const PublishResult& result) {
  using enum PublishResult::Status;
  --in_flight_;
  if (number < first_) return;
  Entry& answered = entry(number);
  if (result.status != published && result.status != duplicate) {
    log_.complain("refused", fmt::format("Plait refused a message on {}: {}; trying again",
                                         protocol::quote(answered.message.topic), result.reason));
    if (pause_ == 0s || probe_ == number) pause_ = republishing.after(pause_);
    retry_at_ = now() + pause_;
    ready_.push(number);
    return;
  }
  if (probe_ == number) pause_ = {};
  answered.done = true;
  if (answered.successor != 0) {
    ready_.push(answered.successor);
  } else {
    last_of_key_.erase(answered.message.order_key);
  }
}

bool Publisher::publish(std::uint64_t number) {
  const Publication& message = entry(number).message;
  std::vector<Attribute> attributes;
  for (protocol::AttributeReader reader(message.attributes); const auto each = reader.next();)
    attributes.push_back({each->name, each->value});
  const auto on_result = [this, number](const PublishResult& result) {
    const std::scoped_lock lock(mutex_);
    if (answers_.empty()) wakeup_.signal();
    answers_.emplace_back(number, result);
  };
  try {
    return client_.try_publish(message.topic, message.payload, attributes, 0s,
                               {.id = message.id, .on_result = on_result});
  } catch (const AuthenticationError&) {
    // The client has told of it, and keeps dialling.
    return false;
  }
}

void Publisher::clear() {
  first_ = end();
  window_.clear();
  bytes_ = 0;
  last_of_key_.clear();
  ready_ = {};
}

}  // namespace plait::kafka
