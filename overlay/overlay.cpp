#include "overlay/overlay.hpp"

#include "protocol/base/errors.hpp"

namespace plait::overlay {
namespace {

/// Chooses between two links to one neighbour so that both ends choose alike.
bool supersedes(const Agreed& fresh, const Link& old, const Self& self) {
  const Link& link = fresh.link;
  // Nobody dials while it believes in a link, so a second dial means that the first is dead.
  if (link.incarnation != old.incarnation || link.dialled_here == old.dialled_here ||
      fresh.replaces == old.token) {
    return true;
  }
  return link.dialled_here == (self.name < link.name);
}

Self self_for(const Options& options, protocol::Random& random, Now now) {
  std::string name(options.serves_edge ? protocol::hubs_name : options.name);
  const BrokerId id = protocol::broker_id(name);
  return {std::move(name), id, protocol::incarnation_of(id, random.next()), now};
}

}  // namespace

Overlay::Overlay(const Options& options, Connections& connections, Effects& effects,
                 protocol::Random& random, Now now)
    : options_(options),
      connections_(connections),
      effects_(effects),
      self_(self_for(options, random, now)),
      links_(self_.id, connections),
      link_state_(self_.id, options.forget_after, events_),
      registry_(self_.id),
      announcer_(self_, options, links_, link_state_, now.steady),
      dialler_(options, connections, links_, effects, random, now.steady),
      handshakes_(self_, options, connections, links_, link_state_, dialler_, effects, random) {
  // The hubs are a destination before the first of them has answered.
  if (options.edge) link_state_.assume(protocol::hubs_name, Incarnation{1}, now.steady);
}

void Overlay::handle_connected(ConnectionId connection) {
  if (const Dialler::Peer* peer = dialler_.handle_connected(connection)) {
    handshakes_.begin(connection, *peer);
  }
}

void Overlay::handle_closed(const Closed& closed, Instant now) {
  handshakes_.handle_closed(closed.connection);
  if (const Link* link = links_.find(closed.connection)) drop_link(*link, closed.reason, now);
  dialler_.handle_closed(closed, now);
}

Link* Overlay::handle_frame(ConnectionId connection, protocol::Frame& frame, Instant now) {
  registry_.set_time(now);
  Link* link = links_.find(connection);
  if (link == nullptr) {
    handshakes_.handle_frame(connection, frame, now);
    open_agreed_links(now);
    return nullptr;
  }
  if (options_.has_edge_links() && frame.content.type != wire::Content::Routed) return link;
  switch (frame.content.type) {
    case wire::Content::LinkState:
      return handle_record(*link, frame, now) ? link : nullptr;
    case wire::Content::RegistryUpdate:
      if (const auto news = registry_.merge(*frame.content.AsRegistryUpdate());
          !news.entries.empty()) {
        links_.flood(protocol::encode_frame(news), link);
      }
      if (const auto again = registry_.take_rewritten(); !again.entries.empty())
        links_.flood(protocol::encode_frame(again));
      return nullptr;
    case wire::Content::Routed:
      if (handle_routed(*link, frame, now)) return link;
      open_agreed_links(now);
      return nullptr;
    default:
      return link;
  }
}

void Overlay::open_agreed_links(Instant now) {
  while (auto agreed = handshakes_.pop_agreed(now)) open_link(std::move(*agreed), now);
}

void Overlay::open_link(Agreed agreed, Instant now) {
  if (const Link* old = links_.find(agreed.link.peer)) {
    const std::string reason = "another link joins the same brokers";
    const bool fresh_wins = supersedes(agreed, *old, self_);
    connections_.close(fresh_wins ? old->connection : agreed.link.connection,
                       wire::CloseCause::replaced, reason);
    if (!fresh_wins) return;
    drop_link(*old, reason, now);
  }
  announcer_.raise_generation(agreed.generation, now);

  const Link& link = links_.add(std::move(agreed.link));
  connections_.establish(link.connection);
  link_state_.note_handshake(link.peer, link.incarnation);
  effects_.log(Severity::info, "link to {} is up", link.name);
  if (link.terms.datagrams)
    effects_.push(OpenDatagrams{link.connection, link.dialled_here, std::move(agreed.secret)});
  if (options_.serves_edge) link_state_.assume(link.name, link.incarnation, now);
  if (!options_.has_edge_links()) {
    for (const auto& [broker, member] : link_state_.members())
      connections_.send(link.connection, member.record_at(now));
    for (const auto& piece : registry_.contents()) connections_.send(link.connection, piece);
  }
  events_.emplace_back(LinkOpened{link.peer});
}

void Overlay::choose_hub(Link& link, Incarnation term, Instant now) {
  const BrokerId hubs = protocol::hubs_id();
  if (Link* old = links_.find(hubs)) links_.rename(*old, protocol::broker_id(old->name));
  announcer_.forget(link.peer, now);
  announcer_.forget(hubs, now);
  links_.rename(link, hubs);
  link_state_.assume(protocol::hubs_name, term, now);
  announcer_.observe(hubs, &link, now);
  announcer_.announce(now);
}

void Overlay::drop_link(const Link& link, std::string_view reason, Instant now) {
  effects_.log(Severity::info, "link to {} is down: {}", link.name, reason);
  announcer_.observe(link.peer, nullptr, now);
  dialler_.handle_link_lost(link, now);
  links_.remove(link);
}

bool Overlay::handle_record(const Link& from, const protocol::Frame& frame, Instant now) {
  const wire::LinkStateT& record = *frame.content.AsLinkState();
  if (record.name != self_.name) {
    if (!link_state_.offer(record, now)) return false;
    links_.flood_record(record, frame.encoded, from);
    return true;
  }
  switch (announcer_.handle_own_name(record, now)) {
    case Announcer::Contest::none:
      break;
    case Announcer::Contest::outbid:
      // Brokers that believed the other record have dropped what they kept for this one.
      events_.emplace_back(PossibleLoss{});
      break;
    case Announcer::Contest::give_way:
      for (const auto& [peer, link] : links_.all()) {
        connections_.close(link.connection, wire::CloseCause::name_taken,
                           fmt::format("the name {} is taken by an older live broker", self_.name));
      }
      break;
  }
  return false;
}

bool Overlay::handle_routed(const Link& from, const protocol::Frame& frame, Instant now) {
  const wire::RoutedT& routed = *frame.content.AsRouted();
  if (!links_.ends_here(routed.path)) {
    if (options_.has_edge_links()) throw protocol::WireError("an edge's link relays nothing");
    links_.pass_on(routed, frame.encoded, now);
  } else if (const auto* query = routed.note.AsNameQuery()) {
    handshakes_.handle_query(from, routed, *query);
  } else if (const auto* answer = routed.note.AsNameAnswer()) {
    handshakes_.handle_answer(*answer);
  } else {
    return true;
  }
  return false;
}

void Overlay::handle_stall(Instant now) {
  for (auto& [peer, link] : links_.all()) link.transport.prober().handle_stall(now);
}

void Overlay::advance(Instant now) {
  registry_.set_time(now);
  dialler_.advance(now);
  handshakes_.advance(now);
  open_agreed_links(now);
  for (auto& [peer, link] : links_.all()) advance_link(link, now);
  announcer_.advance(now);
  link_state_.advance(now);
}

void Overlay::advance_link(Link& link, Instant now) {
  const Connection* connection = connections_.find(link.connection);
  if (connection == nullptr) return;
  if (now >= down_at(link)) {
    connections_.close(
        link.connection, wire::CloseCause::timeout,
        fmt::format("silent for {}", protocol::format_duration(options_.down_after)));
    return;
  }
  link.transport.prober().handle_stream_totals(
      connection->bytes_sent + connection->output.size() - link.packet_frames_sent,
      connection->bytes_received - link.packet_frames_received, now);
  const std::uint64_t fallbacks = link.transport.totals().fallbacks;
  link.transport.advance(now);
  if (link.transport.totals().fallbacks != fallbacks)
    effects_.log(Severity::info, "link to {} uses TCP until its datagrams get through again",
                 link.name);
  announcer_.observe(link.peer, &link, now);
}

Instant Overlay::down_at(const Link& link) const {
  const Connection* connection = connections_.find(link.connection);
  return connection != nullptr
             ? link.prober().unheard_since(connection->last_heard) + options_.down_after
             : never;
}

void Overlay::transmit(Instant now) {
  for (auto& [peer, link] : links_.all()) {
    if (connections_.find(link.connection) == nullptr) continue;
    auto [datagrams, stream] = link.transport.transmit(now);
    if (const auto steering = link.transport.pacer().take_steering())
      effects_.push(SteerStream{link.connection, steering->most, steering->loss_based});
    link.packet_frames_sent += stream.size();
    if (!stream.empty()) connections_.send_encoded(link.connection, stream);
    if (!datagrams.empty()) effects_.push(Datagrams{link.connection, std::move(datagrams)});
  }
}

Instant Overlay::next_transmission() {
  Instant deadline = never;
  for (const auto& [peer, link] : links_.all())
    deadline = std::min({deadline, link.transport.next_deadline(), down_at(link)});
  return deadline;
}

Instant Overlay::next_deadline() const {
  return std::min({dialler_.next_deadline(), handshakes_.next_deadline(),
                   announcer_.next_deadline(), link_state_.next_deadline()});
}

std::optional<Event> Overlay::pop_event() {
  if (events_.empty()) return std::nullopt;
  std::optional<Event> event = std::move(events_.front());
  events_.pop_front();
  return event;
}

void Overlay::write_registry(std::string key, std::optional<std::string> value, WallTime now) {
  const wire::RegistryUpdateT update = registry_.write(std::move(key), std::move(value), now);
  if (!options_.edge) links_.flood(protocol::encode_frame(update));
}

}  // namespace plait::overlay
