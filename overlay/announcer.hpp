// Writes and floods this broker's own link-state record.
//
// A restarted broker finds its old record in the overlay and outbids it with a greater generation,
// as OSPF does with a self-originated LSA (RFC 2328, section 13.4). If it is outbid in return, two
// live brokers have the name, as when partitions join. The one that started later gives way.
#pragma once

#include <map>

#include "overlay/link_report.hpp"
#include "overlay/link_state_database.hpp"
#include "overlay/links.hpp"
#include "overlay/options.hpp"

namespace plait::overlay {

class Announcer {
 public:
  Announcer(const Self& self, const Options& options, Links& links, LinkStateDatabase& link_state,
            Instant now);

  /// A neighbour holds a record of this name that only `generation` or more supersedes.
  void raise_generation(std::uint32_t generation, Instant now);

  enum class Contest : std::uint8_t { none, outbid, give_way };
  /// Somebody flooded a record with this broker's name.
  Contest handle_own_name(const wire::LinkStateT& record, Instant now);

  /// For the fields that the layers above fill in. A change goes out with the next record.
  wire::LinkStateT& record() { return record_; }
  /// Sets `published`, so a broker that hears of us late knows that it may have missed messages.
  void handle_first_publish(Instant now);
  /// Sets `after_loss`, for brokers that never heard of our previous incarnation.
  void note_earlier_loss(Instant now);
  struct EarlierIncarnation {
    wire::Sighting sighting;
    /// It started no later than this.
    Instant running_since;
  };
  /// This broker's earlier incarnations with a store, heard of since the last call.
  std::vector<EarlierIncarnation> take_earlier_incarnations() {
    return std::exchange(earlier_incarnations_, {});
  }
  /// Tells the overlay that this broker is going and owes nobody a message.
  void leave(Instant now);

  /// Floods a new record at once.
  void announce(Instant now);
  /// The same, if the caller has changed nothing but measurements.
  void announce_measurements(Instant now);

  /// Updates the report on one neighbour. `link` is null while it is down.
  void observe(BrokerId peer, const Link* link, Instant now);
  /// The neighbour is another link from now on, so what is known of it counts no more.
  void forget(BrokerId peer, Instant now);
  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const;

 private:
  struct Neighbour {
    LinkReport report;
    Instant down_since = never;
  };

  Duration forget_after_;
  /// Between an edge and its hubs, a record is only for its own broker.
  bool floods_;
  Instant started_;
  Links& links_;
  LinkStateDatabase& link_state_;
  std::map<BrokerId, Neighbour> neighbours_;
  wire::LinkStateT record_;
  Instant last_announced_;
  Instant announce_at_ = never;
  /// Only measurements have changed since the last record.
  bool routine_ = false;
  Incarnation last_outbid_{};
  /// The last other incarnation of this name that has been heard of.
  Incarnation earlier_incarnation_{};
  std::vector<EarlierIncarnation> earlier_incarnations_;
};

}  // namespace plait::overlay
