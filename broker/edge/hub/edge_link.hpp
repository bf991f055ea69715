// A hub's end of its link with one edge: an overlay of two, in which the hub stands for the core.
// Whatever the edge claims about links, names or paths stays in here.
#pragma once

#include "qos/links/forwarder.hpp"

namespace plait::broker::edge {

/// Of the frames that wait for one edge.
inline constexpr std::size_t edge_link_queue = 32 * MiB;

/// The same for all the edges of a hub.
struct LinkSettings {
  overlay::Options overlay;
  qos::Options qos;
  /// It is turned off, as an edge's flows cannot be moved.
  qos::FlowMeter meter;
};

class EdgeLink {
 public:
  /// `hub` is the core's overlay. `stir` asks for a turn.
  EdgeLink(std::string edge, LinkSettings& settings, overlay::Overlay& hub,
           protocol::Random& random, const qos::Memory& memory, qos::Counters& counters,
           std::function<void()> stir_up, Now now)
      : name(std::move(edge)),
        id(protocol::broker_id(name)),
        stir(std::move(stir_up)),
        overlay(settings.overlay, hub.connections(), hub.effects(), random, now),
        forwarder(settings.qos, overlay, hub.connections(), router, settings.meter, memory,
                  counters) {}

  /// Null while there is none, or it is closing.
  overlay::Link* link() {
    overlay::Link* found = overlay.links().find(id);
    return found != nullptr && overlay.connections().find(found->connection) != nullptr ? found
                                                                                        : nullptr;
  }
  template <class Header>
  void send(const Header& header, ByteView body = {}) {
    if (const overlay::Link* open = link())
      overlay.connections().send(open->connection, header, body);
    stir();
  }
  /// The frame takes turns with the lanes. Those of one type keep their order.
  template <class Header>
  void send_bulk(const Header& header, ByteView body = {}) {
    const LaneId flow{static_cast<std::uint64_t>(wire::ContentUnionTraits<Header>::enum_value)};
    if (const overlay::Link* open = link())
      forwarder.send_bulk(*open, protocol::encode_frame(header, body), now_, {{}, flow});
    stir();
  }
  template <class Note>
  void send_note(Note note) {
    overlay.links().send_note({protocol::hubs_id(), id}, std::move(note));
    stir();
  }
  [[nodiscard]] std::size_t queued_bytes() {
    const overlay::Link* open = link();
    return open != nullptr ? forwarder.queued_bytes(open->connection) : 0;
  }

  void set_time(Instant now) { now_ = now; }
  /// The hub has spent about that long on something that the edge asked for. This is a token
  /// bucket: an edge gets a twentieth of the hub's time, and is not read while it has had more.
  void spend(Duration work) { paid_at_ = std::max(paid_at_, now_) + (20 * work); }
  [[nodiscard]] Instant readable_at() const { return paid_at_ - 2s; }

  const std::string name;
  const BrokerId id;
  const std::function<void()> stir;
  overlay::Overlay overlay;
  routing::Router router{overlay.link_state()};
  qos::Forwarder forwarder;
  /// What budgets set aside for this link. It follows only large changes of its latency.
  Duration hop{};

 private:
  Instant now_;
  Instant paid_at_;
};

}  // namespace plait::broker::edge
