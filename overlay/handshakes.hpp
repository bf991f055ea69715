// Turns connections between brokers into links.
//
// Each end says who it is (PeerHello), vets the other, and accepts (Join). Vetting matters when the
// overlay already knows another incarnation of that name: a restart looks just like a namesake, so
// the known incarnation is asked, and the newcomer is refused only if it answers.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "overlay/dialler.hpp"
#include "overlay/link_state_database.hpp"

namespace plait::overlay {

/// A finished handshake.
struct Agreed {
  Link link;
  /// The token of the link that the dialling end knows to be dead.
  std::uint64_t replaces;
  /// The least generation that this broker's records need for the peer to accept them.
  std::uint32_t generation;
  /// As in OpenDatagrams.
  Bytes secret;
};

class Handshakes {
 public:
  Handshakes(const Self& self, const Options& options, Connections& connections, Links& links,
             LinkStateDatabase& link_state, const Dialler& dialler, Effects& effects,
             protocol::Random& random)
      : self_(self),
        options_(options),
        connections_(connections),
        links_(links),
        link_state_(link_state),
        dialler_(dialler),
        effects_(effects),
        random_(random) {}

  void begin(ConnectionId connection, const Dialler::Peer& dialled);
  /// Throws WireError for a frame that has no place in a handshake.
  void handle_frame(ConnectionId connection, const protocol::Frame& frame, Instant now);
  void handle_query(const Link& from, const wire::RoutedT& routed, const wire::NameQueryT& query);
  void handle_answer(const wire::NameAnswerT& answer);
  void handle_closed(ConnectionId connection) { pending_.erase(connection); }

  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const;
  /// The next finished handshake. Take it at once: the peer's next frame may be for the link.
  std::optional<Agreed> pop_agreed(Instant now);

  [[nodiscard]] bool has(ConnectionId connection) const { return pending_.contains(connection); }
  [[nodiscard]] bool busy() const { return !pending_.empty(); }

 private:
  struct Pending {
    /// The name that was dialled; empty at the accepting end.
    std::string expected;
    wire::PeerHelloT ours;
    std::optional<wire::PeerHelloT> theirs;
    /// Set while the known incarnation of that name is being asked whether it is alive.
    Instant answer_due = never;
    bool accepted = false;
    std::optional<std::uint32_t> their_join;
  };

  wire::PeerHelloT hello_for(BrokerId peer);
  void handle_hello(ConnectionId connection, const wire::PeerHelloT& hello, Instant now);
  /// The way to another live incarnation of that name, if there may be one.
  std::vector<BrokerId> path_to_namesake(const wire::PeerHelloT& hello);
  void accept(ConnectionId connection, Pending& pending);
  void refuse_name(ConnectionId connection, const wire::PeerHelloT& hello);

  const Self& self_;
  const Options& options_;
  Connections& connections_;
  Links& links_;
  LinkStateDatabase& link_state_;
  const Dialler& dialler_;
  Effects& effects_;
  protocol::Random& random_;
  std::map<ConnectionId, Pending> pending_;
  /// A namesake redials for as long as it runs, and is logged once. So is another version.
  Incarnation last_namesake_{};
  std::set<Incarnation> mismatches_;
};

}  // namespace plait::overlay
