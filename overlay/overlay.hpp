// Which brokers there are, and how far away. This joins the parts of the layer: the dialler and the
// handshakes make links, each link's transport measures it, the announcer floods the results, and
// the link-state database keeps what every broker has flooded.
//
// An edge is in an overlay of two with the hub that serves it, and that hub keeps one such overlay
// for each edge. Nothing is flooded there.
#pragma once

#include "overlay/announcer.hpp"
#include "overlay/handshakes.hpp"
#include "overlay/registry.hpp"

namespace plait::overlay {

class Overlay {
 public:
  /// The options have to outlive it.
  Overlay(const Options& options, Connections& connections, Effects& effects,
          protocol::Random& random, Now now);

  void handle_connected(ConnectionId connection);
  void handle_closed(const Closed& closed, Instant now);
  /// Takes a frame from a broker. Returns the link if the frame is for a layer above, else null.
  /// Throws WireError.
  Link* handle_frame(ConnectionId connection, protocol::Frame& frame, Instant now);
  /// This broker's loop stood still until `now`.
  void handle_stall(Instant now);

  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const;
  /// Sends the links' packets, once all of a turn's frames and notes are with them.
  void transmit(Instant now);
  /// When a link next needs a turn.
  [[nodiscard]] Instant next_transmission();
  std::optional<Event> pop_event();

  /// At an edge: that link leads to the hubs from now on, and `term` is their incarnation.
  void choose_hub(Link& link, Incarnation term, Instant now);
  /// At the hub's end of such a link.
  void begin_term(Incarnation term) { self_.incarnation = term; }

  /// Writes to the registry of every broker; no value erases. Throws InputError when it is full.
  void write_registry(std::string key, std::optional<std::string> value, WallTime now);

  [[nodiscard]] const Self& self() const { return self_; }
  [[nodiscard]] bool is_edge() const { return options_.edge; }
  /// What is merged in here reaches only the links that open later.
  Registry& registry() { return registry_; }
  /// Whether the connection is a link, or on its way to be one.
  [[nodiscard]] bool knows(ConnectionId id) {
    return links_.find(id) != nullptr || handshakes_.has(id);
  }
  [[nodiscard]] bool handshaking() const { return handshakes_.busy(); }
  Connections& connections() { return connections_; }
  Effects& effects() { return effects_; }
  Dialler& dialler() { return dialler_; }
  Links& links() { return links_; }
  LinkStateDatabase& link_state() { return link_state_; }
  Announcer& announcer() { return announcer_; }

 private:
  void open_agreed_links(Instant now);
  void open_link(Agreed agreed, Instant now);
  void drop_link(const Link& link, std::string_view reason, Instant now);
  /// Returns whether the frame is a newer record of another broker.
  bool handle_record(const Link& from, const protocol::Frame& frame, Instant now);
  /// Returns whether the note has arrived and is for a layer above.
  bool handle_routed(const Link& from, const protocol::Frame& frame, Instant now);
  void advance_link(Link& link, Instant now);
  [[nodiscard]] Instant down_at(const Link& link) const;

  const Options& options_;
  Connections& connections_;
  Effects& effects_;
  Self self_;
  Events events_;
  Links links_;
  LinkStateDatabase link_state_;
  Registry registry_;
  Announcer announcer_;
  Dialler dialler_;
  Handshakes handshakes_;
};

}  // namespace plait::overlay
