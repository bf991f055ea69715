// The link-state database, as in OSPF (RFC 2328, section 12.2): every broker's newest record, and
// from those the graph, who is reachable, and who is *forgotten*: away too long to be waited for.
//
// A broker is reachable if a path leads there whose relays all have `transit`. That is mutual, but
// not transitive: a broker without transit may reach two that cannot reach each other.
//
// A forgotten broker keeps its record, so that the overlay can find it again without anybody
// repeating news. Such records make room when the table is full.
//
// A broker whose messages were dropped may be alive, and have noticed nothing. So a record counts
// how often its broker has given each other up, and a rise is a possible loss.
#pragma once

#include <map>

#include <wire_generated.h>

#include "overlay/events.hpp"
#include "overlay/graph.hpp"

namespace plait::overlay {

struct Member {
  wire::LinkStateT record;
  Instant unreachable_since = never;
  /// Subscribers have been told of its outage.
  bool outage_told = false;
  /// Set if this broker has given that incarnation up, or is leaving with messages stored for it.
  std::optional<std::uint64_t> times_given_up{};

  bool retired = false;
  /// No earlier incarnation of its broker has been heard of.
  bool first_heard = false;
  /// The first later incarnation to finish a handshake here whose record has not yet arrived.
  Incarnation glimpsed{};
  /// This incarnation started no later than this.
  Instant running_since = never;
  Instant received{};
  /// See LinkStateDatabase::assume().
  bool assumed = false;

  /// It has neither left nor been forgotten.
  [[nodiscard]] bool current() const { return !record.left && !record.forgotten; }
  [[nodiscard]] wire::LinkStateT record_at(Instant now) const;
};

/// Whether `a` supersedes `b`.
bool newer(const wire::LinkStateT& a, const wire::LinkStateT& b);

Duration uptime_of(const wire::LinkStateT& record);

class LinkStateDatabase {
 public:
  static constexpr std::size_t max_brokers = 4096;

  LinkStateDatabase(BrokerId self, Duration forget_after, Events& events)
      : self_(self), forget_after_(forget_after), events_(events) {}

  /// Keeps the record, and returns true, if it is newer than the one held. Throws WireError if it
  /// is malformed or the table is full of live brokers.
  bool offer(wire::LinkStateT record, Instant now);
  /// An edge and its hubs exchange no records. This enters the other end, whose links are then as
  /// this broker measures them. It is the same destination in each of its incarnations.
  void assume(std::string_view name, Incarnation incarnation, Instant now);
  /// A broker of the core, of which an edge knows only what its hub says.
  struct Distant {
    std::string name;
    /// None while the hub cannot reach it.
    Incarnation incarnation;
  };
  void set_distant(std::map<BrokerId, Distant> distant);
  /// A link has opened to that incarnation.
  void note_handshake(BrokerId broker, Incarnation incarnation);
  /// Notes for this broker's next record that messages for `broker` were dropped, or else stored.
  void note_undelivered(BrokerId broker, bool dropped);
  /// An operator has removed a broker that is out of reach. Returns whether that is news.
  bool retire(BrokerId broker);
  void advance(Instant now);
  [[nodiscard]] std::vector<wire::GivenUp> given_up() const;
  [[nodiscard]] Instant next_deadline() const { return review_at_; }

  [[nodiscard]] const std::map<BrokerId, Member>& members() const { return members_; }
  [[nodiscard]] const wire::LinkStateT* find(BrokerId broker) const;
  /// `none` for a broker whose record has not arrived.
  [[nodiscard]] Incarnation incarnation_of(BrokerId broker) const;
  /// The id in hexadecimal, for a broker whose record has not arrived.
  [[nodiscard]] std::string name_of(BrokerId broker) const;

  /// Grows with every change to the graph.
  [[nodiscard]] std::uint64_t version() const { return version_; }
  /// Only the reachable brokers, nearest by hops first.
  const Graph& graph();
  /// Those of them that are in link state, and so share queries and reports with this broker.
  std::vector<BrokerId> fellows();
  /// No other broker has been in link state.
  [[nodiscard]] bool alone() const { return members_.size() <= (has_hubs_ ? 2 : 1); }
  /// The broker to which frames for `broker` go. At an edge, its hubs stand in for all others.
  [[nodiscard]] BrokerId stand_in(BrokerId broker) const {
    return has_hubs_ && broker != self_ ? protocol::hubs_id() : broker;
  }
  bool reachable(BrokerId broker);
  bool reachable(BrokerId broker, Incarnation incarnation) {
    return reachable(broker) && incarnation_of(broker) == incarnation;
  }
  /// The fewest hops from here to `broker`, both included; empty if there is no way.
  std::vector<BrokerId> path_to(BrokerId broker);

 private:
  void note_replacement(const Member& member, const wire::LinkStateT& record);
  void make_room();
  void review(BrokerId broker, Member& member, Instant now);
  void rebuild_graph();

  BrokerId self_;
  Duration forget_after_;
  Events& events_;
  std::map<BrokerId, Member> members_;
  bool has_hubs_ = false;
  std::map<BrokerId, Distant> distant_;
  Instant review_at_ = never;

  std::uint64_t version_ = 1;
  std::uint64_t graph_version_ = 0;
  Graph graph_;
  std::vector<Vertex> parents_;
};

}  // namespace plait::overlay
