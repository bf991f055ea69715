#include "broker/queries/units/standby.hpp"

#include "query_layer/sql/parts.hpp"

namespace plait::broker::queries {
namespace {

/// An owner is a straggler once it has been this far behind for this long.
constexpr Duration straggler_lag = 250ms;
constexpr Duration straggler_time = 500ms;
constexpr Duration trial_time = 10s;
constexpr Duration trial_rest = 30s;
constexpr Duration trial_step = 20ms;

auto essence_of(const letters::ProgressT& of) {
  return std::tie(of.logged, of.sealed, of.whole, of.round, of.covered, of.doubts, of.starved);
}

}  // namespace

Standby::Standby(Context& context, Definition definition, const Correspondent& owner,
                 std::uint64_t first, std::function<void()> stir, Instant now)
    : context_(context),
      definition_(std::move(definition)),
      owner_(owner),
      stir_(std::move(stir)),
      plan_(query_layer::plan_part(definition_.sql, query_layer::part_of(owner_.key))),
      replica_(query_layer::distinct_scans_of(*plan_).size(), first) {
  check_rights();
  const RightsPtr rights = rights_for(context.services, definition_);
  for (const query_layer::Scan* scan : query_layer::distinct_scans_of(*plan_)) {
    taps_.emplace_back(context.services, *scan, rights, std::nullopt, false, stir_, now)
        .subscription()
        .started = true;
  }
}

void Standby::check_rights() const {
  require_sources(*rights_for(context_.services, definition_), *plan_);
}

void Standby::handle(letters::ReplicationUnion& letter, Now now) {
  if (letters::AppendT* append = letter.AsAppend()) {
    const Duration lag = protocol::from_micros(append->lag_us);
    lagging_since_ = lag >= straggler_lag ? std::min(lagging_since_, now.steady) : never;
    owner_done_ = append->done;
    if (lag == 0s) {
      shadow_.reset();
      faster_ = false;
    }
    replica_.handle(*append);
  } else if (letters::BlockT* block = letter.AsBlock()) {
    replica_.handle(*block);
  } else if (letters::SealT* seal = letter.AsSeal()) {
    replica_.handle(*seal);
  } else if (const letters::CoverT* cover = letter.AsCover()) {
    replica_.handle(*cover);
  }
}

void Standby::drain(bool all, Instant now) {
  for (std::size_t feed = 0; feed < taps_.size(); ++feed) {
    taps_[feed].advance(now);
    while (all || replica_.has_room()) {
      std::optional<query_layer::News> news = taps_[feed].take(now);
      if (!news && all) news = taps_[feed].surrender_mark();
      if (!news) break;
      replica_.hold(feed, std::move(*news));
    }
  }
}

void Standby::follow() {
  while (shadow_ && shadow_->failure().empty() && shadow_->entries() < replica_.end()) {
    const auto& [entry, at] = replica_.at(shadow_->entries());
    shadow_->replay(entry, at);
  }
}

Instant Standby::advance(Now now) {
  if (replica_.progress().round == 0) replica_.begin(context_.services.summaries.own().version());
  drain(false, now.steady);
  const Instant deadline = replica_.advance(now.steady);
  follow();
  if (essence_of(replica_.progress()) != essence_of(told_)) {
    told_ = replica_.progress();
    owner_.send(context_.post, told_);
  }
  return std::min(deadline, speculate(now));
}

Instant Standby::speculate(Now now) {
  if (!shadow_) {
    const Seat* seat = context_.seats.find(owner_.key);
    const Holder self = context_.liveness.self();
    if (!whole() || now.steady < trial_ends_ || now.steady - straggler_time < lagging_since_ ||
        seat == nullptr || !backs(*seat) || !context_.liveness.hosting(self.broker()))
      return never;
    shadow_ =
        std::make_unique<Runner>(context_.services, context_.host, definition_, owner_.key,
                                 Runner::Start::seamless, replica_.checkpoint().get(), stir_, now);
    trial_ends_ = now.steady + trial_time;
    follow();
  }
  if (!shadow_->failure().empty() || now.steady >= trial_ends_) {
    shadow_.reset();
    faster_ = false;
    trial_ends_ = now.steady + trial_rest;
    return never;
  }
  shadow_->outlet().sweep();
  // The owner's word is a little old, so it takes a clear lead.
  const std::uint64_t done = shadow_->done();
  faster_ = faster_ || (lagging_since_ != never && done > owner_done_ &&
                        2 * done >= owner_done_ + replica_.end());
  return now.steady + trial_step;
}

std::unique_ptr<Runner> Standby::take_over(const Seat& seat, std::function<void()> stir, Now now) {
  const Key& key = seat.key;
  drain(true, now.steady);
  if (!shadow_ || key != owner_.key) {
    shadow_ =
        std::make_unique<Runner>(context_.services, context_.host, definition_, key,
                                 key == owner_.key ? Runner::Start::seamless : Runner::Start::anew,
                                 replica_.checkpoint().get(), std::move(stir), now);
  }
  follow();
  std::vector<Resumption> resumptions = replica_.resumptions();
  query_layer::add_sources(resumptions, seat);
  shadow_->connect(std::move(resumptions), now.steady);
  return std::move(shadow_);
}

}  // namespace plait::broker::queries
