#include "overlay/announcer.hpp"

#include <tuple>

namespace plait::overlay {
namespace {

/// Changes other than a link's worsening wait this long after the last record, to be batched.
constexpr Duration news_spacing = 25ms;
/// A minor change waits for that long for each neighbour, as each of them has to be told.
constexpr Duration minor_news_spacing = 500ms;

Measurement measure(const Link& link, Instant now) {
  const Transport& transport = link.transport;
  return {
      .round_trip = link.prober().round_trip(),
      .suspect = link.prober().suspect(),
      .excused = link.prober().excused(),
      .datagrams = transport.uses_datagrams(),
      .loss = transport.loss(),
      .repair_share = transport.repair_share(now),
      .bandwidth = static_cast<double>(transport.pacer().controller().bandwidth().bits_per_second)};
}

}  // namespace

Announcer::Announcer(const Self& self, const Options& options, Links& links,
                     LinkStateDatabase& link_state, Instant now)
    : forget_after_(options.forget_after),
      floods_(!options.has_edge_links()),
      started_(now),
      links_(links),
      link_state_(link_state),
      record_{.name = self.name,
              .site = options.site,
              .incarnation = self.incarnation,
              .started_ns = self.started.wall.time_since_epoch().count(),
              .transit = options.transit} {
  announce(now);
}

void Announcer::raise_generation(std::uint32_t generation, Instant now) {
  if (generation <= record_.generation) return;
  record_.generation = generation;
  announce(now);
}

Announcer::Contest Announcer::handle_own_name(const wire::LinkStateT& record, Instant now) {
  if (record.incarnation == record_.incarnation) return Contest::none;
  if (record.store != 0) {
    earlier_incarnations_.push_back(
        {{record.store, record.incarnation, record.store_time_ns}, now - uptime_of(record)});
  }
  if (record.published && (!record.left || !record.given_up.empty())) note_earlier_loss(now);
  // Brokers that remember different incarnations each missed one. A new generation tells them.
  const Incarnation other = std::exchange(earlier_incarnation_, record.incarnation);
  if (!newer(record, record_)) {
    if (other != Incarnation::none && other != record.incarnation && record_.store == 0)
      raise_generation(record_.generation + 1, now);
    return Contest::none;
  }
  const bool alive = std::exchange(last_outbid_, record.incarnation) == record.incarnation;
  if (alive && std::tie(record.started_ns, record.incarnation) <
                   std::tie(record_.started_ns, record_.incarnation)) {
    return Contest::give_way;
  }
  raise_generation(record.generation + 1, now);
  return Contest::outbid;
}

void Announcer::handle_first_publish(Instant now) {
  if (!std::exchange(record_.published, true)) announce(now);
}

void Announcer::note_earlier_loss(Instant now) {
  if (std::exchange(record_.after_loss, true)) return;
  routine_ = false;
  announce_at_ = now;
}

void Announcer::leave(Instant now) {
  record_.left = true;
  announce(now);
}

void Announcer::observe(BrokerId peer, const Link* link, Instant now) {
  Neighbour& neighbour = neighbours_[peer];
  neighbour.down_since = link != nullptr ? never : std::min(neighbour.down_since, now);
  using enum LinkReport::News;
  const auto news =
      neighbour.report.update(link != nullptr ? measure(*link, now) : Measurement(), now);
  if (news == none) return;
  routine_ = routine_ && news <= major;
  const Duration spacing =
      news == minor ? minor_news_spacing * std::ssize(neighbours_) : news_spacing;
  announce_at_ = std::min(announce_at_, news == worse ? now : last_announced_ + spacing);
}

void Announcer::forget(BrokerId peer, Instant now) {
  if (neighbours_.erase(peer) > 0) announce(now);
}

void Announcer::advance(Instant now) {
  if (now >= announce_at_) announce_measurements(now);
}

Instant Announcer::next_deadline() const {
  Instant deadline = announce_at_;
  for (const auto& [peer, neighbour] : neighbours_) {
    deadline = std::min(deadline, neighbour.report.next_deadline());
  }
  return deadline;
}

void Announcer::announce(Instant now) {
  routine_ = false;
  announce_measurements(now);
}

void Announcer::announce_measurements(Instant now) {
  record_.routine = std::exchange(routine_, true);
  std::erase_if(neighbours_, [&](const auto& entry) {
    return entry.second.down_since != never && now - entry.second.down_since > forget_after_;
  });
  record_.links.clear();
  if (!record_.left) {
    for (const auto& [peer, neighbour] : neighbours_) {
      record_.links.push_back(neighbour.report.to_wire(peer));
    }
  }
  record_.given_up = link_state_.given_up();
  record_.uptime_ms = static_cast<std::uint64_t>(std::max(now - started_, Duration()) / 1ms);
  ++record_.sequence;
  link_state_.offer(record_, now);
  if (floods_) links_.flood(protocol::encode_frame(record_));
  last_announced_ = now;
  announce_at_ = never;
}

}  // namespace plait::overlay
