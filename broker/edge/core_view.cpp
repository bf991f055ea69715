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
    : overlay_(overlay), summaries_(summaries), storage_(storage) {
  if (const Bytes value = storage.take_saved(view_key)[""]; !value.empty()) {
    const auto saved = protocol::unpack<stored::ViewT>(value);
    for (const std::string& pattern : saved.advertised) advertised_.add(pattern);
    answered_.insert(saved.advertised.begin(), saved.advertised.end());
    for (const stored::ViewEntryT& entry : saved.entries)
      views_[ConnectionId::none].insert(ViewEntry::of(entry));
  }
  apply();
}

void CoreView::cover(const protocol::Batch& batch, const protocol::Selection& messages) {
  bool changed = false;
  std::string_view topic;
  const auto note = [&](std::size_t index) {
    if (const std::string_view next = batch.message(index).topic;
        std::exchange(topic, next) == next)
      return;
    const auto covers = [&](const std::string& pattern) {
      return protocol::matches(pattern, topic);
    };
    if (std::ranges::any_of(advertised_.patterns(), covers)) return;
    changed = advertised_.add(topic) || !std::exchange(overflowed_, true) || changed;
  };
  batch.single_topic() ? note(messages.first()) : messages.for_each(note);
  if (changed) ++number_;
  unsent_ = unsent_ || changed;
  if (changed || !summaries_.all().contains(protocol::hubs_id())) apply();
}

void CoreView::handle_link_opened(const overlay::Link& link) {
  overlay_.connections().send(link.connection, advertisement());
}

void CoreView::handle(const overlay::Link& link, const wire::ViewT& view) {
  ViewEntries& entries = views_[link.connection];
  if (view.whole) entries.clear();
  for (const wire::InterestT& entry : view.removed) entries.erase(ViewEntry::of(entry));
  for (const wire::InterestT& entry : view.added) entries.insert(ViewEntry::of(entry));
  last_answered_ = std::max(last_answered_, view.answers);
  if (view.answers == number_)
    answered_ = {advertised_.patterns().begin(), advertised_.patterns().end()};
  drop_stale();
  apply();
  unsaved_ = true;
  if (view.added.empty()) return;
  ++widenings_;
  overlay_.connections().send(link.connection, wire::ViewHeldT{.version = view.version});
}

bool CoreView::wants_all_of_some(std::string_view pattern) const {
  return std::ranges::any_of(views_, [&](const auto& view) {
    return std::ranges::any_of(view.second, [&](const ViewEntry& entry) {
      return entry == ViewEntry{entry.pattern} && protocol::overlap(entry.pattern, pattern);
    });
  });
}

bool CoreView::drop_stale() {
  const auto is_stale = [&](const auto& view) {
    return overlay_.connections().find(view.first) == nullptr;
  };
  return !std::ranges::all_of(views_, is_stale) && std::erase_if(views_, is_stale) > 0;
}

void CoreView::apply() {
  ViewEntries wanted;
  for (const auto& [connection, entries] : views_) wanted.insert(entries.begin(), entries.end());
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
  if (!std::exchange(unsaved_, false) || !storage_.present()) return;
  stored::ViewT saved;
  saved.advertised.assign(answered_.begin(), answered_.end());
  for (const ViewEntry& entry : applied_.value())
    saved.entries.push_back(entry.as<stored::ViewEntryT>());
  storage_.put(std::string(view_key), protocol::pack(saved));
}

}  // namespace plait::broker::edge
