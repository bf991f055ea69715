#include "qos/lanes/newest_values.hpp"

namespace plait::qos {
namespace {

/// Of the topics that are sent to one broker in a turn.
constexpr std::size_t topics_per_turn = 128;
constexpr Duration longest_turn = 100ms;

}  // namespace

void NewestValues::divert(LaneId lane, const Arrival& part, std::span<const routing::Hit> hits,
                          Outbound::Recipients& recipients, Instant now) {
  const auto is_latest = [&](const routing::Hit& hit) { return summaries_.owner(hit.id).latest; };
  if (part.terms.durable || part.for_groups_only() ||
      (sites_.empty() && std::ranges::none_of(hits, is_latest)))
    return;
  std::vector<routing::MatchIndex::Id> interests;
  for (auto& [broker, messages] : recipients) {
    const BrokerId to = broker;
    const bool delays = sites_.contains(to) || outbound_.behind(lane, to);
    if (!delays) continue;
    protocol::Selection waiting;
    // Hits come in blocks: all that want one run of messages.
    for (auto rest = hits; !rest.empty();) {
      const wire::Run run = rest.front().run;
      bool waits = true;
      interests.clear();
      for (; !rest.empty() && rest.front().run.first() == run.first(); rest = rest.subspan(1)) {
        const auto& owner = summaries_.owner(rest.front().id);
        if (owner.broker != to) continue;
        waits = waits && owner.latest;
        if (owner.latest) interests.push_back(rest.front().id);
      }
      if (waits && interests.empty()) continue;
      messages.within(run.first(), protocol::end_of(run)).for_each([&](std::size_t index) {
        take(to, part, index, interests, waits, now);
      });
      if (waits) waiting.add(run);
    }
    messages = messages.without(waiting);
  }
}

void NewestValues::take(BrokerId broker, const Arrival& part, std::size_t index,
                        std::span<const routing::MatchIndex::Id> interests, bool waits,
                        Instant now) {
  if (!waits && !sites_.contains(broker)) return;
  auto& topics = sites_[broker].topics;
  const std::string_view topic = part.batch->message(index).topic;
  auto found = topics.find(topic);
  if (found == topics.end()) {
    if (!waits) return;
    found = topics.emplace(topic, Values()).first;
  }
  std::uint32_t stands_for = 1;
  Values& values = found->second;
  std::erase_if(values, [&](Value& value) {
    const auto served = std::ranges::remove_if(
        value.interests, [&](auto id) { return std::ranges::count(interests, id) > 0; });
    value.interests.erase(served.begin(), served.end());
    if (!value.interests.empty()) return false;
    stands_for += value.message.latest_of;
    ++counters_.superseded;
    return true;
  });
  if (!waits) {
    send(broker, values, now);
    topics.erase(found);
    return;
  }
  Arrival message{.wanted = protocol::Selection(protocol::run_of(index)),
                  .born = part.born,
                  .epoch = {.overtakes = true},
                  .latest_of = stands_for};
  message.batch = protocol::Batch::trimmed(part.batch, message.wanted);
  Memory::Charge charge(memory_, message.batch, sizeof(Value) + topic.size());
  values.push_back({std::move(message), {interests.begin(), interests.end()}, std::move(charge)});
}

LaneId NewestValues::lane_of(const Arrival& message) {
  const LaneId lane = table_.split(*message.batch, message.wanted).front().lane;
  return side_lanes_.split(lane, *message.batch, message.wanted).front().lane;
}

void NewestValues::send(BrokerId broker, const Values& values, Instant now) {
  for (const Value& value : values)
    outbound_.push(lane_of(value.message), value.message, {{broker, value.message.wanted}}, {},
                   now);
}

void NewestValues::advance(Instant now) {
  for (auto at = sites_.begin(); at != sites_.end();) {
    auto& [broker, site] = *at;
    if (!summaries_.all().contains(broker)) site.topics.clear();
    for (std::size_t sent = 0; sent < topics_per_turn && !site.topics.empty(); ++sent) {
      auto next = site.topics.upper_bound(site.last_sent);
      if (next == site.topics.end()) next = site.topics.begin();
      const bool waits =
          !memory_.crowded() && outbound_.behind(lane_of(next->second.front().message), broker);
      if (waits && now < site.skip_at) break;
      site.skip_at = now + longest_turn;
      site.last_sent = next->first;
      if (!waits) send(broker, site.topics.extract(next).mapped(), now);
    }
    at = site.topics.empty() ? sites_.erase(at) : std::next(at);
  }
}

void NewestValues::flush(Instant now) {
  for (const auto& [broker, site] : std::exchange(sites_, {})) {
    if (!summaries_.all().contains(broker)) continue;
    for (const auto& [topic, values] : site.topics) send(broker, values, now);
  }
}

}  // namespace plait::qos
