#include "broker/gateways/queue/reader.hpp"

namespace plait::broker::queue {

/// It needs no rights of its own: each member has the right to the whole pattern.
Reader::Reader(SessionManager& manager, PublisherId session, routing::Interest interest,
               protocol::Position from, std::function<void()> stir, Instant now)
    : manager_(manager),
      session_{.listener = this,
               .publisher = session,
               .rights = std::make_shared<const Rights>(Login(), config::Access()),
               .name = "a work queue",
               .outbox = manager.make_outbox(),
               .internal = true},
      stir_(std::move(stir)) {
  session_.outbox.set_away(true);
  manager.subscribe(session_, SubscriptionId{1},
                    {.interest = std::move(interest),
                     .retained = false,
                     .replay = durable::Replay{.from = std::move(from)}},
                    now);
  subscription().queueing = Queueing::reader;
}

std::optional<protocol::Position> Reader::position() const {
  if (!confirmed_ || session_.outbox.has_unwritten()) return std::nullopt;
  return subscription().reader->position();
}

bool Reader::has_unread() const {
  return !confirmed_ || session_.outbox.has_unwritten() ||
         std::ranges::any_of(subscription().reader->cursors,
                             [](const auto& entry) { return entry.second.has_more(); });
}

std::optional<std::variant<qos::Arrival, wire::GapT>> Reader::take(Instant now) {
  Outbox& outbox = session_.outbox;
  std::optional<std::variant<qos::Arrival, wire::GapT>> taken;
  while (confirmed_ && !taken) {
    const Outbox::Item* item = outbox.take(now);
    if (item == nullptr) {
      outbox.handle_drained(now);
      break;
    }
    if (const auto* queued = std::get_if<QueuedDelivery>(item)) taken = queued->arrival;
    if (const auto* gap = std::get_if<wire::GapT>(item);
        gap != nullptr && gap->cause != wire::GapCause::publisher_moved)
      taken = *gap;
    outbox.consume(outbox.written(), now);
  }
  return taken;
}

std::vector<wire::GapT> Reader::delays() const {
  std::vector<wire::GapT> gaps;
  for (const auto& [log, cursor] : subscription().reader->cursors) {
    if (cursor.stranded)
      gaps.push_back({.cause = wire::GapCause::unreachable, .origin = cursor.origin});
  }
  return gaps;
}

}  // namespace plait::broker::queue
