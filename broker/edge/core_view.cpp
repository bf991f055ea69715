#include "broker/edge/core_view.hpp"

#include <stored_edge_generated.h>

#include "protocol/base/text.hpp"
#include "protocol/topic.hpp"
#include "protocol/wire/packing.hpp"

namespace plait::broker::edge {
namespace {

constexpr std::string_view view_key = "view";

}  // namespace

CoreView::CoreView(overlay::Overlay& overlay, routing::RemoteSummaries& summaries,
                   qos::StableStorage& storage)
    : overlay_(overlay),
      summaries_(summaries),
      storage_(storage),
      known_until_(overlay.self().started.steady - 1ns),
      now_(overlay.self().started.steady) {
  if (const Bytes value = storage.take_saved(view_key)[""]; !value.empty()) {
    const auto saved = protocol::unpack<stored::ViewT>(value);
    for (const std::string& pattern : saved.advertised) advertised_.add(pattern);
    for (const std::string& pattern : saved.unanswered) advertised_.add(pattern);
    for (const std::string& pattern : saved.unheard) omissions_.handle_taken(pattern, now_);
    known_until_ = Instant::min();
    answered_.insert(saved.advertised.begin(), saved.advertised.end());
    for (const stored::ViewEntryT& entry : saved.entries)
      views_[""].entries.insert(ViewEntry::of(entry));
  }
  apply();
}

void CoreView::cover(const protocol::Batch& batch, const protocol::Selection& messages) {
  bool changed = false;
  std::string_view topic;
  const auto visit = [&](std::size_t index) {
    if (const std::string_view next = batch.message(index).topic;
        std::exchange(topic, next) != next)
      changed = note(topic) || changed;
  };
  batch.single_topic() ? visit(messages.first()) : messages.for_each(visit);
  handle_covered(changed);
}

void CoreView::cover(std::string_view topic) {
  handle_covered(note(topic));
}

bool CoreView::note(std::string_view topic) {
  const auto covering = std::ranges::find_if(
      advertised_.patterns(),
      [&](const std::string& pattern) { return protocol::matches(pattern, topic); });
  if (covering != advertised_.patterns().end()) {
    omissions_.handle_taken(*covering, now_);
    return false;
  }
  if (!advertised_.add(topic)) return !std::exchange(overflowed_, true);
  omissions_.handle_taken(std::string(topic), now_);
  omissions_.handle_advertised(advertised_.patterns());
  return true;
}

void CoreView::handle_covered(bool changed) {
  if (changed) {
    ++number_;
    unsent_ = unsaved_ = true;
    on_advertised();
  }
  if (changed || !summaries_.all().contains(protocol::hubs_id())) apply();
}

void CoreView::handle_link_opened(const overlay::Link& link, Instant now) {
  opened_[link.name] = now;
  overlay_.connections().send(link.connection, advertisement());
}

Instant CoreView::last_heard(const std::string& hub) const {
  const auto found = views_.find(hub);
  return found != views_.end() ? found->second.heard : known_until_;
}

CoreView::Missed CoreView::handle(const overlay::Link& link, const wire::ViewT& view, Instant now) {
  Instant since = view.whole ? last_heard(link.name) : now;
  if (view.unawaited_us) since = protocol::micros_before(opened_.at(link.name), *view.unawaited_us);
  if (view.awaited_until_us)
    since = std::min(
        since, link.prober().peer_clock().to_local(overlay::Stamp(*view.awaited_until_us), now));
  Missed missed{omissions_.handle_added(view.added, applied_.value(), since), since};
  Held& held = views_[link.name];
  held = {std::move(held.entries), link.connection, view.answers, now};
  ViewEntries& entries = held.entries;
  if (view.whole) entries.clear();
  for (const wire::InterestT& entry : view.removed) entries.erase(ViewEntry::of(entry));
  for (const wire::InterestT& entry : view.added) entries.insert(ViewEntry::of(entry));
  last_answered_ = std::max(last_answered_, view.answers);
  if (view.answers == number_)
    answered_ = {advertised_.patterns().begin(), advertised_.patterns().end()};
  drop_stale();
  apply();
  unsaved_ = true;
  if (!view.added.empty()) ++widenings_;
  return missed;
}

bool CoreView::wants_all_of_some(std::string_view pattern) const {
  return std::ranges::any_of(views_, [&](const auto& view) {
    return std::ranges::any_of(view.second.entries, [&](const ViewEntry& entry) {
      return entry == ViewEntry{entry.pattern} && protocol::overlap(entry.pattern, pattern);
    });
  });
}

bool CoreView::drop_stale() {
  for (auto& [hub, held] : views_) {
    if (overlay_.connections().find(held.connection) == nullptr)
      held.lost = std::min(held.lost, now_);
  }
  bool dropped = false;
  for (auto& [hub, stale] : views_) {
    const auto is_newer = [&old = stale](const auto& other) {
      const Held& held = other.second;
      return held.lost == never && held.answers >= old.answers && held.heard > old.lost;
    };
    if (stale.entries.empty() || std::ranges::none_of(views_, is_newer)) continue;
    stale.entries.clear();
    dropped = true;
  }
  return dropped;
}

void CoreView::apply() {
  ViewEntries wanted;
  for (const auto& [hub, held] : views_) wanted.insert(held.entries.begin(), held.entries.end());
  std::erase_if(wanted, [&](const ViewEntry& entry) {
    return entry.away && wanted.contains({entry.pattern, entry.filter, entry.group});
  });
  for (const std::string& pattern : advertised_.patterns()) {
    if (!answered_.contains(pattern)) wanted.insert({pattern});
  }
  if (overflowed_) wanted.insert({std::string(routing::every_dollar_topic)});
  const BrokerId hubs = protocol::hubs_id();
  if (!summaries_.all().contains(hubs)) applied_.reset();
  wire::SummaryT update{.broker = hubs,
                        .incarnation = overlay_.link_state().incarnation_of(hubs),
                        .base = applied_ ? 1U : 0U,
                        .version = 1};
  note_changes(applied_.value_or(ViewEntries()), wanted, update);
  summaries_.apply(update);
  applied_ = std::move(wanted);
}

void CoreView::advance() {
  if (drop_stale() || !summaries_.all().contains(protocol::hubs_id())) apply();
  if (std::exchange(unsent_, false))
    overlay_.links().flood(protocol::encode_frame(advertisement()));
  for (const auto& [peer, link] : overlay_.links().all()) {
    const overlay::Connection* connection = overlay_.connections().find(link.connection);
    if (connection != nullptr && is_current(link))
      views_.at(link.name).heard = connection->last_heard;
  }
  if (unsaved_) save({});
}

void CoreView::leave() {
  Instant heard = now_;
  for (const overlay::Dialler::Peer& hub : overlay_.dialler().peers())
    heard = std::min(heard, last_heard(hub.options.name));
  save(omissions_.taken_after(heard));
}

void CoreView::save(std::vector<std::string> unheard) {
  unsaved_ = false;
  if (!storage_.present()) return;
  stored::ViewT saved;
  saved.advertised.assign(answered_.begin(), answered_.end());
  std::ranges::copy_if(advertised_.patterns(), std::back_inserter(saved.unanswered),
                       [&](const std::string& pattern) { return !answered_.contains(pattern); });
  saved.unheard = std::move(unheard);
  for (const ViewEntry& entry : applied_.value())
    saved.entries.push_back(entry.as<stored::ViewEntryT>());
  storage_.put(std::string(view_key), protocol::pack(saved));
}

}  // namespace plait::broker::edge
