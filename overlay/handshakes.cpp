#include "overlay/handshakes.hpp"

#include "protocol/base/errors.hpp"
#include "protocol/base/text.hpp"

namespace plait::overlay {
namespace {

/// On top of the round trip, for the known incarnation of a name to answer.
constexpr Duration answer_margin = 500ms;

protocol::Bandwidth narrower(std::uint64_t ours, std::uint64_t theirs) {
  constexpr std::uint64_t narrowest = 1000;
  if (theirs == 0) return {ours};
  return {std::max(narrowest, ours == 0 ? theirs : std::min(ours, theirs))};
}

LinkTerms terms_of(const wire::PeerHelloT& ours, const wire::PeerHelloT& theirs) {
  constexpr std::uint32_t shortest_ms = 40;
  return {
      .ceiling = narrower(ours.bandwidth, theirs.bandwidth),
      .datagrams = ours.datagrams && theirs.datagrams,
      .compress = ours.compress || theirs.compress,
      .down_after = std::max(shortest_ms, std::min(ours.down_after_ms, theirs.down_after_ms)) * 1ms,
      .metered = ours.edge || theirs.edge};
}

}  // namespace

wire::PeerHelloT Handshakes::hello_for(BrokerId peer) {
  const Dialler::Peer* listed = dialler_.find(peer);
  const PeerOptions options = listed != nullptr ? listed->options : PeerOptions();
  return {.min_version = protocol::link_version,
          .max_version = protocol::link_version,
          .name = options_.name,
          .incarnation = self_.incarnation,
          .token = random_.next(),
          .bandwidth = options.bandwidth.bits_per_second,
          .datagrams = options.datagrams,
          .compress = options.compress,
          .down_after_ms = protocol::to_micros(options_.down_after) / 1000,
          .edge = options_.edge};
}

void Handshakes::begin(ConnectionId connection, const Dialler::Peer& dialled) {
  Pending& pending = pending_[connection];
  pending.expected = dialled.options.name;
  pending.ours = hello_for(dialled.id);

  pending.ours.replaces = dialled.lost_token;
  connections_.send(connection, pending.ours);
}

void Handshakes::handle_frame(ConnectionId connection, const protocol::Frame& frame, Instant now) {
  Pending& pending = pending_[connection];
  if (const auto* hello = frame.content.AsPeerHello(); hello != nullptr && !pending.theirs) {
    handle_hello(connection, *hello, now);
  } else if (const auto* join = frame.content.AsJoin(); join != nullptr && pending.theirs) {
    pending.their_join = join->generation;
  } else {
    throw protocol::WireError("a frame came before the handshake was over");
  }
}

void Handshakes::handle_hello(ConnectionId connection, const wire::PeerHelloT& hello, Instant now) {
  if (!agree_version(connections_, connection, {hello.min_version, hello.max_version},
                     {protocol::link_version, protocol::link_version})) {
    if (mismatches_.size() == LinkStateDatabase::max_brokers) mismatches_.clear();
    if (mismatches_.insert(hello.incarnation).second) {
      effects_.log(Severity::warning,
                   "refused a link with {}: it speaks version {} of the protocol between brokers, "
                   "and this broker version {}",
                   protocol::quote(hello.name), hello.max_version, protocol::link_version);
    }
    return;
  }
  protocol::check_received([&] { protocol::check_broker_name(hello.name); });
  Pending& pending = pending_.at(connection);
  pending.theirs = hello;
  if (hello.incarnation == self_.incarnation) {
    connections_.close(connection, wire::CloseCause::wrong_peer,
                       "the address is this broker's own");
    return;
  }
  if (hello.edge != options_.serves_edge || (options_.edge && pending.expected.empty())) {
    connections_.close(connection, wire::CloseCause::wrong_peer,
                       fmt::format("{} is an edge, which links only to the hubs that it dials",
                                   hello.edge ? hello.name : options_.name));
    return;
  }
  if (hello.name == options_.name) {
    refuse_name(connection, hello);
    return;
  }
  if (pending.expected.empty()) {
    pending.ours = hello_for(protocol::broker_id(hello.name));
    connections_.send(connection, pending.ours);
  } else if (hello.name != pending.expected) {
    connections_.close(
        connection, wire::CloseCause::wrong_peer,
        fmt::format("the broker there is named {}, not {}", hello.name, pending.expected));
    return;
  }

  const std::vector<BrokerId> path = path_to_namesake(hello);
  if (path.empty()) {
    accept(connection, pending);
    return;
  }
  pending.answer_due = now + answer_margin;
  for (std::size_t i = 1; i < path.size(); ++i) {
    if (const Edge* edge = link_state_.graph().edge(path[i - 1], path[i])) {
      pending.answer_due += 3 * edge->latency;
    }
  }
  links_.send_note(path, wire::NameQueryT{.claimant = hello.incarnation});
}

std::vector<BrokerId> Handshakes::path_to_namesake(const wire::PeerHelloT& hello) {
  const BrokerId id = protocol::broker_id(hello.name);
  if (const Link* link = links_.find(id)) {
    if (link->incarnation == hello.incarnation) return {};
    return {self_.id, id};
  }
  const wire::LinkStateT* record = link_state_.find(id);
  if (record == nullptr || record->incarnation == hello.incarnation) return {};
  return link_state_.path_to(id);
}

void Handshakes::handle_query(const Link& from, const wire::RoutedT& routed,
                              const wire::NameQueryT& query) {
  wire::RoutedT answer{.path = way_back(routed)};
  answer.note.Set(wire::NameAnswerT{.claimant = query.claimant, .holder = self_.incarnation});
  connections_.send(from.connection, answer);
  if (query.claimant != self_.incarnation &&
      std::exchange(last_namesake_, query.claimant) != query.claimant) {
    effects_.log(Severity::warning,
                 "another broker named {} asked {} for a link; the name is taken", self_.name,
                 link_state_.name_of(routed.path.front()));
  }
}

void Handshakes::handle_answer(const wire::NameAnswerT& answer) {
  for (auto& [connection, pending] : pending_) {
    if (pending.answer_due == never || !pending.theirs ||
        pending.theirs->incarnation != answer.claimant) {
      continue;
    }
    pending.answer_due = never;
    if (answer.holder == answer.claimant) {
      accept(connection, pending);
    } else {
      refuse_name(connection, *pending.theirs);
    }
  }
}

void Handshakes::refuse_name(ConnectionId connection, const wire::PeerHelloT& hello) {
  const Connection* open = connections_.find(connection);
  if (open == nullptr) return;
  const std::string reason = fmt::format("the name {} is taken by another live broker", hello.name);
  if (std::exchange(last_namesake_, hello.incarnation) != hello.incarnation) {
    effects_.log(Severity::warning, "refused a link with {}: {}", open->remote, reason);
  }
  connections_.close(connection, wire::CloseCause::name_taken, reason);
}

void Handshakes::accept(ConnectionId connection, Pending& pending) {
  if (!pending.theirs) return;
  const wire::LinkStateT* old = link_state_.find(protocol::broker_id(pending.theirs->name));
  const bool replaces = old != nullptr && old->incarnation != pending.theirs->incarnation;
  connections_.send(connection, wire::JoinT{.generation = replaces ? old->generation + 1 : 0});
  pending.accepted = true;
  pending.answer_due = never;
}

void Handshakes::advance(Instant now) {
  for (auto& [connection, pending] : pending_) {
    if (now >= pending.answer_due) accept(connection, pending);
  }
}

Instant Handshakes::next_deadline() const {
  Instant deadline = never;
  for (const auto& [connection, pending] : pending_)
    deadline = std::min(deadline, pending.answer_due);
  return deadline;
}

std::optional<Agreed> Handshakes::pop_agreed(Instant now) {
  for (auto at = pending_.begin(); at != pending_.end(); ++at) {
    const auto& [connection, pending] = *at;
    if (!pending.accepted || !pending.theirs || !pending.their_join ||
        connections_.find(connection) == nullptr) {
      continue;
    }
    const bool dialled = !pending.expected.empty();
    const wire::PeerHelloT& dialler = dialled ? pending.ours : *pending.theirs;
    const LinkTerms terms = terms_of(pending.ours, *pending.theirs);
    Bytes secret;
    protocol::store(secret, dialler.token);
    protocol::store(secret, dialled ? pending.theirs->token : pending.ours.token);
    Agreed agreed{.link = {.connection = connection,
                           .peer = protocol::broker_id(pending.theirs->name),
                           .name = pending.theirs->name,
                           .incarnation = pending.theirs->incarnation,
                           .dialled_here = dialled,
                           .token = dialler.token,
                           .terms = terms,
                           .transport = Transport(self_.epoch(), terms, now),
                           .packer = StreamPacker(terms.compress, terms.metered)},
                  .replaces = dialler.replaces,
                  .generation = *pending.their_join,
                  .secret = std::move(secret)};
    pending_.erase(at);
    return agreed;
  }
  return std::nullopt;
}

}  // namespace plait::overlay
