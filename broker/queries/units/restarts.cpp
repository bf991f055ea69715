#include "broker/queries/units/restarts.hpp"

#include "broker/queries/units/checkpointer.hpp"
#include "protocol/packing.hpp"

namespace plait::broker::queries {
namespace {

constexpr Duration resume_patience = 2s;

}  // namespace

Restarts::Restarts(Context& context) : context_(context) {
  for (const auto& [key, value] : context.services.storage.take_saved(checkpoint_prefix)) {
    letters::SavedT& saved = saved_[key] = protocol::unpack<letters::SavedT>(value);
    std::ranges::for_each(saved.checkpoint->feeds, Resumption::of);
    if (!std::exchange(saved.last, false)) continue;
    // It is the last only once. The vote on starting again waits for this write.
    context.services.storage.put(std::string(checkpoint_prefix) + key, protocol::pack(saved));
    saved.last = true;
    resume_by_ = context.services.overlay.self().started.steady + resume_patience;
  }
}

bool Restarts::is_seamless(const Key& key) const {
  const Services& services = context_.services;
  const auto saved = saved_.find(query_layer::text_of(key));
  return saved != saved_.end() && saved->second.last && !services.intake.had_publish() &&
         services.overlay.roster().members().size() <= 1;
}

std::unique_ptr<Runner> Restarts::start(const Seat& seat, const Definition& definition,
                                        std::function<void()> stir, Now now) {
  using enum Resumption::Missed;
  const Key& key = seat.key;
  const Services& services = context_.services;
  const bool lossy = !is_seamless(key);
  const auto saved = saved_.extract(query_layer::text_of(key));
  std::optional<Checkpoint> checkpoint;
  // A query that starts in the past reads its durable topics again.
  std::vector<Resumption> resumptions(
      definition.sources.size(), {.missed = definition.from.empty() ? anything : all_but_durable});
  if (saved) {
    checkpoint = {.head = *saved.mapped().checkpoint};
    query_layer::append_blocks(checkpoint->state, saved.mapped().state);
    query_layer::append_blocks(checkpoint->results, saved.mapped().results);
    resumptions.clear();
    for (const letters::FeedStateT& feed : checkpoint->head.feeds)
      resumptions.emplace_back(Resumption::of(feed)).missed = lossy ? all_but_durable : nothing;
  }
  auto runner = std::make_unique<Runner>(services, context_.host, definition, key,
                                         lossy ? Runner::Start::anew : Runner::Start::seamless,
                                         checkpoint ? &*checkpoint : nullptr, std::move(stir), now);
  query_layer::add_sources(resumptions, seat);
  for (const Holder& run : context_.liveness.runs()) {
    if (services.overlay.roster().reachable(run.broker())) continue;
    for (Resumption& each : resumptions) each.doubts.push_back(run);
  }
  runner->connect(std::move(resumptions), now.steady);
  return runner;
}

}  // namespace plait::broker::queries
