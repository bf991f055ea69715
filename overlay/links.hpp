// This broker's established links: at most one to each neighbour.
#pragma once

#include <map>
#include <string>

#include "overlay/connections.hpp"
#include "overlay/transport/stream_packing.hpp"
#include "overlay/transport/transport.hpp"

namespace plait::overlay {

/// The identity of this broker and its present incarnation.
struct Self {
  std::string name;
  BrokerId id;
  Incarnation incarnation;
  Now started;

  /// Time stamps count from just before the start, so that none is zero.
  [[nodiscard]] Instant epoch() const { return started.steady - 1us; }
};

struct Link {
  ConnectionId connection;
  BrokerId peer;
  std::string name;
  Incarnation incarnation;
  bool dialled_here;
  /// The name that the dialling end gave this link.
  std::uint64_t token;
  LinkTerms terms;
  Transport transport;
  StreamPacker packer;
  StreamUnpacker unpacker{};
  /// How many of the stream's bytes were Packet frames.
  std::uint64_t packet_frames_sent = 0;
  std::uint64_t packet_frames_received = 0;

  [[nodiscard]] const Prober& prober() const { return transport.prober(); }
  /// By both carriers. `stream` is the link's connection.
  [[nodiscard]] std::uint64_t bytes_sent(const Connection& stream) const {
    return stream.bytes_sent + transport.totals().datagram_bytes_sent;
  }
  [[nodiscard]] std::uint64_t bytes_received(const Connection& stream) const {
    return stream.bytes_received + transport.totals().datagram_bytes_received;
  }
};

class Links {
 public:
  Links(BrokerId self, Connections& connections) : self_(self), connections_(connections) {}

  /// The caller has removed any other link to that neighbour.
  Link& add(Link link);
  void remove(const Link& link);
  /// The link leads to `peer` from now on, as does an edge's link to the hub that serves it.
  void rename(Link& link, BrokerId peer);

  Link* find(BrokerId peer);
  Link* find(ConnectionId connection);
  std::map<BrokerId, Link>& all() { return by_peer_; }

  /// Sends an encoded frame to every neighbour but the one that it came from.
  void flood(ByteView frame, const Link* except = nullptr);
  /// The same for a link-state record. In a full mesh a routine one would cross every link.
  void flood_record(const wire::LinkStateT& record, ByteView frame, const Link& from);

  /// Whether a routed frame has arrived. Throws WireError if this broker is not on its path.
  [[nodiscard]] bool ends_here(const std::vector<BrokerId>& path) const;
  /// The link by which it goes on. Null if there is none.
  Link* next_on(const std::vector<BrokerId>& path);

  /// Sends a note along `path`, which starts here. It is lost if a link on the way is down.
  template <class Note>
  void send_note(std::vector<BrokerId> path, Note note) {
    wire::RoutedT routed{.path = std::move(path)};
    routed.note.Set(std::move(note));
    if (const Link* link = next_on(routed.path)) connections_.send(link->connection, routed);
  }
  /// Sends a note one hop further. `frame` is the same, encoded.
  void pass_on(const wire::RoutedT& routed, ByteView frame, Instant now);

 private:
  BrokerId self_;
  Connections& connections_;
  std::map<BrokerId, Link> by_peer_;
  boost::unordered_flat_map<ConnectionId, Link*> by_connection_;
};

/// The path that answers a note.
inline std::vector<BrokerId> way_back(const wire::RoutedT& routed) {
  return {routed.path.rbegin(), routed.path.rend()};
}

}  // namespace plait::overlay
