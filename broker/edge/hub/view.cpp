#include "broker/edge/hub/view.hpp"

namespace plait::broker::edge {
namespace {

/// Besides two round trips.
constexpr Duration view_patience = 2s;
/// What leaves is looked at this much later, so that clients who come and go cost few frames.
constexpr Duration removal_delay = 1s;
constexpr std::size_t max_unanswered = 64;
constexpr std::size_t max_scopes = 4 * advertised_patterns;

}  // namespace

std::vector<std::string> scopes_of(std::span<const std::string> patterns, const Rights& rights) {
  std::set<std::string> scopes;
  for (const std::string& pattern : patterns) {
    if (rights.unrestricted() && !is_reserved(pattern) &&
        rights.allows_part(Action::publish, pattern))
      scopes.insert(pattern);
    for (const std::string& rule : rights.rules_on(Action::publish, true, pattern)) {
      if (const std::string scope = protocol::intersection(pattern, rule);
          rights.allows_part(Action::publish, scope))
        scopes.insert(scopes.size() < max_scopes ? scope : rule);
    }
  }
  return {scopes.begin(), scopes.end()};
}

View::~View() {
  advertisement_ = {};
  set_scopes();
  handle_link(never);
}

void View::handle(const wire::AdvertisementT& advertisement) {
  if (advertisement.patterns.size() > 2 * advertised_patterns)
    throw protocol::WireError(
        fmt::format("it advertises over {} patterns", 2 * advertised_patterns));
  protocol::check_received(
      [&] { std::ranges::for_each(advertisement.patterns, protocol::check_pattern); });
  advertisement_ = advertisement;
  advertised_ = true;
  handle_rights();
}

void View::handle_rights() {
  set_scopes();
  answer_owed_ = true;
  review_at_ = {};
  link_.stir();
}

void View::set_scopes() {
  for (const std::string& scope : std::exchange(scopes_, {}))
    views_.by_scope_.erase({scope, link_.id});
  denied_.clear();
  const Rights& rights = *session_.rights;
  for (const std::string& pattern : advertisement_.patterns) {
    if (!rights.allows_part(Action::publish, pattern) && !is_reserved(pattern))
      denied_.push_back(pattern);
  }
  scopes_ = scopes_of(advertisement_.patterns, rights);
  for (const std::string& scope : scopes_) views_.by_scope_[{scope, link_.id}] = this;
}

void View::handle_link(Instant now) {
  if (held_ > 0) unawaited_since_ = std::min(unawaited_since_, now);
  advertised_ = false;
  whole_ = true;
  entries_.clear();
  watches_.clear();
  sent_.clear();
  unanswered_.clear();
  unreviewed_ = lags_until_ = 0;
  note_awaited();
}

void View::handle(const wire::ViewHeldT& held) {
  if (held.version > version_) throw protocol::WireError("it holds a view that it was never sent");
  held_ = std::max(held_, held.version);
  if (!whole_ && held_ >= answerable_) unawaited_since_ = never;
  std::erase_if(unanswered_, [&](const Unanswered& each) { return each.version <= held_; });
  while (!sent_.empty() && sent_.front().version <= held_) sent_.pop_front();
  note_awaited();
}

void View::handle_change(std::optional<std::uint64_t> added_by, Instant now) {
  if (!advertised_) return;
  review_at_ = std::min(review_at_, added_by ? now : now + removal_delay);
  if (added_by && unreviewed_ == 0) unreviewed_ = *added_by;
  note_awaited();
  link_.stir();
}

void View::note_awaited() {
  std::uint64_t awaited = sent_.empty() ? unreviewed_ : sent_.front().first_update;
  if (held_ < lags_until_) awaited = 0;
  const std::uint64_t before = std::exchange(awaited_, awaited);
  if (before == awaited) return;
  if (before != 0) views_.awaited_.erase(views_.awaited_.find(before));
  if (awaited != 0) views_.awaited_.insert(awaited);
}

void View::advance(Instant now) {
  if (!sent_.empty() && now >= sent_.front().overdue_at) {
    sent_.clear();
    lags_until_ = answerable_;
    unawaited_since_ = std::min(unawaited_since_, now);
  }
  if (advertised_ && now >= review_at_) send(now);
  note_awaited();
}

void View::send(Instant now) {
  review_at_ = never;
  const std::uint64_t first_update = std::exchange(unreviewed_, 0);
  const overlay::Link* link = link_.link();
  if (link == nullptr) return;
  ViewEntries entries;
  std::size_t looked_at = 0;
  for (const std::string& scope : scopes_) looked_at += views_.gather(scope, link_.id, entries);
  wire::ViewT view{.answers = advertisement_.number, .whole = std::exchange(whole_, false)};
  note_changes(entries_, entries, view);
  if (view.whole && unawaited_since_ != never) view.unawaited_us = (now - unawaited_since_) / 1us;
  if (std::exchange(answer_owed_, false)) {
    link_.spend(500ns * static_cast<int>(looked_at));
  } else if (view.added.empty() && view.removed.empty()) {
    return;
  }
  entries_ = std::move(entries);
  watches_.clear();
  for (const ViewEntry& entry : entries_) {
    const routing::Watch watch{entry.pattern, entry.clock};
    if (!watch.clock.empty()) watches_.emplace(query_layer::id_of(watch), watch);
  }
  view.version = ++version_;
  // An edge answers only a view that adds something.
  if (view.added.empty()) return link_.send(view);
  answerable_ = version_;
  const Instant awaited_until = first_update != 0 ? await(first_update, *link, now) : never;
  if (first_update != 0) view.awaited_until_us = link->transport.stamp(awaited_until).count();
  note_unanswered(view, view.whole ? Instant::min() : awaited_until);
  link_.send(view);
}

void View::note_unanswered(const wire::ViewT& view, Instant unawaited_from) {
  if (unanswered_.size() < max_unanswered) unanswered_.push_back({0, unawaited_from});
  Unanswered& last = unanswered_.back();
  last.version = view.version;
  last.unawaited_from = std::min(last.unawaited_from, unawaited_from);
  for (const wire::InterestT& entry : view.added) last.added.add(entry.pattern);
}

bool View::may_have_omitted_before(const qos::Arrival& arrival) const {
  return whole_ || std::ranges::any_of(unanswered_, [&](const Unanswered& view) {
           if (arrival.born + qos::age_error < view.unawaited_from) return false;
           bool wanted = false;
           arrival.wanted.for_each([&](std::size_t index) {
             wanted = wanted || protocol::any_covers(view.added.patterns(),
                                                     arrival.batch->message(index).topic);
           });
           return wanted;
         });
}

Instant View::await(std::uint64_t first_update, const overlay::Link& link, Instant now) {
  if (held_ < lags_until_) return now;
  if (sent_.size() < max_unanswered) {
    const Duration round_trip = std::min<Duration>(link.prober().round_trip().estimate(), 1s);
    sent_.push_back({version_, first_update, now + view_patience + (2 * round_trip)});
  }
  sent_.back().version = version_;
  return sent_.front().overdue_at;
}

Instant View::next_deadline() const {
  return std::min(advertised_ ? review_at_ : never,
                  sent_.empty() ? never : sent_.front().overdue_at);
}

}  // namespace plait::broker::edge
