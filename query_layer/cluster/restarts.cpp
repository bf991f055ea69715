#include "query_layer/cluster/restarts.hpp"

namespace plait::query_layer {
namespace {

constexpr Duration resume_timeout = 2s;

}  // namespace

Restarts::Restarts(Host& host, const qos::Membership& membership, CheckpointStore& checkpoints,
                   Instant now)
    : host_(host), membership_(membership), saved_(checkpoints.load()) {
  for (const auto& [key, saved] : saved_) {
    std::ranges::for_each(saved.checkpoint->head.feeds, Resumption::of);
    if (saved.last) resume_by_ = now + resume_timeout;
  }
}

bool Restarts::is_seamless(const Key& key) const {
  const auto saved = saved_.find(qos::text_of(key));
  return saved != saved_.end() && saved->second.last && !host_.pub_sub().had_publish() &&
         membership_.link_state().alone();
}

std::unique_ptr<Runner> Restarts::start(const Assignment& assignment, const Definition& definition,
                                        std::function<void()> stir, Now now) {
  using enum Resumption::Missed;
  const Key& key = assignment.key;
  const bool lossy = !is_seamless(key);
  const auto saved = saved_.extract(qos::text_of(key));
  const Checkpoint* checkpoint = saved ? saved.mapped().checkpoint.get() : nullptr;
  // A query that starts in the past reads its durable topics again.
  std::vector<Resumption> resumptions(
      definition.sources.size(), {.missed = definition.from.empty() ? anything : all_but_durable});
  if (saved) {
    resumptions.clear();
    for (const control::FeedStateT& feed : checkpoint->head.feeds)
      resumptions.emplace_back(Resumption::of(feed)).missed = lossy ? all_but_durable : nothing;
  }
  auto runner = std::make_unique<Runner>(host_, definition, key,
                                         lossy ? Runner::Start::after_gap : Runner::Start::seamless,
                                         checkpoint, std::move(stir), now);
  add_sources(resumptions, assignment);
  for (const Instance& origin : membership_.incarnations()) {
    if (membership_.link_state().reachable(origin.broker())) continue;
    for (Resumption& each : resumptions) each.unconfirmed.push_back(origin);
  }
  runner->connect(std::move(resumptions), now.steady);
  return runner;
}

}  // namespace plait::query_layer
