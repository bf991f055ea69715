// The edges that have linked to this broker. Each has an Attachment, which gets a turn only when
// something has happened to it or is due, so idle edges cost no time.
#pragma once

#include "broker/core/access/authenticator.hpp"
#include "broker/edge/hub/attachment.hpp"

namespace plait::broker::edge {

class Edges {
 public:
  /// Those that are away too. At the limit, the one that has been away longest is given up.
  static constexpr std::size_t max_edges = 20'000;

  Edges(Hub hub, qos::Confirmations& confirmations, Authenticator& authenticator, Now now);

  /// Returns false unless it is from an edge. Throws WireError.
  bool handle_frame(ConnectionId id, protocol::Frame& frame, Instant now);
  /// The same for a packet.
  bool handle_datagram(ConnectionId id, ByteView packet, Instant arrived, Instant now);
  /// Returns false unless the connection is an edge's.
  bool poll_output(ConnectionId id, std::size_t ahead, Bytes& out, Instant now);
  void handle_closed(const overlay::Closed& closed, Instant now);
  void handle_reload(Instant now);
  /// Topics under `moved` may be in other lanes now.
  void handle_table_change(std::span<const std::string> moved);
  /// Drops all that is kept for the edge, and refuses it until it is started again.
  void retire(const std::string& name, Instant now);
  [[nodiscard]] bool has_retired(BrokerId edge) const { return retired_.contains(edge); }
  /// Also if the edge has no store and has stopped, so that nothing else is kept for it.
  [[nodiscard]] bool remembers(const std::string& name) const {
    return shared_.storeless.find(name) != nullptr;
  }

  /// As PlacedQueries::add_reports.
  void add_query_reports(boost::json::object& reports, std::string_view name, Instant now);

  /// As in Attachment.
  void receive(Now now);
  void send(Now now);
  [[nodiscard]] Instant next_deadline() const {
    return stirred_.empty() ? agenda_.next_deadline() : Instant();
  }
  /// No acknowledgement waits any more.
  void handle_shutdown();
  /// The edges that are linked have consumed all that they were sent.
  [[nodiscard]] bool flushed();

  using Table = std::map<BrokerId, std::unique_ptr<Attachment>>;
  [[nodiscard]] const Table& all() const { return attachments_; }
  [[nodiscard]] Attachment* find(BrokerId edge) const;

 private:
  [[nodiscard]] Attachment* find(ConnectionId id) const;
  /// Null if it is refused.
  Attachment* admit(ConnectionId id, const wire::PeerHelloT& hello, Now now);
  /// Empty if there is nothing against it.
  [[nodiscard]] std::string objection_to(const wire::PeerHelloT& hello) const;
  /// Closes the edge's link, and drops all that is kept for it.
  void remove(BrokerId edge, const std::string& reason, Instant now);
  bool make_room(Instant now);
  void follow_mirror(Instant now);
  /// The first of the stirred ones, round robin.
  [[nodiscard]] std::vector<BrokerId> next_in_turn() const;
  [[nodiscard]] Now at(Instant now) const { return {now, now_.wall + (now - now_.steady)}; }

  Hub hub_;
  Authenticator& authenticator_;
  Attachment::Shared shared_;
  Now now_;
  bool was_ready_ = false;
  std::vector<qos::Policy> policies_;
  std::set<BrokerId> stirred_;
  BrokerId last_served_{};
  protocol::TimerQueue<BrokerId> agenda_;
  boost::unordered_flat_map<ConnectionId, BrokerId> by_connection_;
  Table attachments_;
  std::map<BrokerId, Incarnation> retired_;
};

}  // namespace plait::broker::edge
