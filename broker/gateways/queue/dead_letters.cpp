#include "broker/gateways/queue/dead_letters.hpp"

#include "protocol/attributes.hpp"
#include "protocol/properties.hpp"

namespace plait::broker::queue {
namespace {

constexpr Duration retry_interval = 1s;
/// Of the attributes that a letter adds.
constexpr std::size_t max_added_size = 16 * KiB;

}  // namespace

bool DeadLetters::has_topic(std::string_view topic) const {
  return topic.starts_with(topic_) &&
         (topic.size() == topic_.size() || topic[topic_.size()] == '/');
}

/// A job that is at the limit for topics or attributes keeps what it has, and gets less added.
void DeadLetters::add(queues::JobId job, protocol::MessageView message, std::string_view cause,
                      std::uint32_t tries) {
  std::string topic = fmt::format("{}/{}", topic_, message.topic);
  const bool fits = topic.size() <= protocol::max_topic_size &&
                    std::cmp_less(std::ranges::count(topic, '/'), protocol::max_topic_levels);
  Bytes attributes(message.attributes);
  if (attributes.size() + max_added_size <= protocol::max_attributes_size) {
    protocol::append_attribute(attributes, {"dead_cause", cause});
    protocol::append_attribute(attributes, {"dead_tries", std::int64_t{tries}});
    if (!fits) protocol::append_attribute(attributes, {"dead_topic", message.topic});
  }
  protocol::Properties properties = protocol::decode_properties(message.properties);
  properties.expiry.reset();
  properties.id.reset();
  properties.id_owner.reset();
  properties.needs_listener = false;
  const Bytes encoded = protocol::encode_properties(properties);
  protocol::append_record(state_->letters.emplace_back(Letter{job, {}}).record,
                          {fits ? topic : topic_, attributes, message.payload, encoded});
}

Instant DeadLetters::advance(Now now) {
  if (state_->letters.empty() || state_->publishing) return never;
  if (!state_->refusal.empty() && now.steady < retry_at_) return retry_at_;
  retry_at_ = now.steady + retry_interval;
  if (lanes_.lane_of(topic_).policy.delivery != qos::Delivery::durable) return retry_at_;

  Bytes records;
  std::size_t count = 0;
  for (; count < std::min(state_->letters.size(), protocol::max_batch_messages) &&
         records.size() < protocol::full_batch_size;
       ++count)
    records += state_->letters[count].record;
  const wire::Provenance provenance(publisher_, protocol::first_result + published_, {}, {}, 0, 0);
  published_ += count;
  state_->publishing = true;
  const auto done = [weak = std::weak_ptr(state_), count](const auto& /*audience*/,
                                                          const std::string& refusal) {
    const std::shared_ptr<State> state = weak.lock();
    if (!state) return;
    state->publishing = false;
    state->refusal = refusal;
    for (std::size_t at = 0; at < count && refusal.empty(); ++at, state->letters.pop_front())
      state->stored.push_back(state->letters.front().job);
    state->stir();
  };
  intake_.publish_results(
      {provenance, protocol::Selection(protocol::run_between(0, count)), records}, 0, done, now);
  return never;
}

}  // namespace plait::broker::queue
