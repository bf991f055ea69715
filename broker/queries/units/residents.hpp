// This broker's part in every unit of the overlay: it runs those whose seats name it, stands by for
// those whose owners ask, and watches over the rest in case they are orphaned.
#pragma once

#include <deque>

#include "broker/queries/units/placer.hpp"
#include "broker/queries/units/restarts.hpp"
#include "broker/queries/units/succession.hpp"

namespace plait::broker::queries {

/// A unit has begun to run here, after a move, a failure or a split.
struct Accession {
  std::string query;
  std::string reason;
  Instant at;
};

class Residents {
 public:
  static constexpr std::size_t max_accessions = 20;

  /// Throws WireError if the store's checkpoints are malformed.
  explicit Residents(Context& context);

  /// Throws WireError.
  void handle(const Holder& from, letters::AboutT& about, Now now);
  void handle_reload();
  /// Its units go to their backups, or else have a last checkpoint.
  void handle_shutdown(Instant now);
  [[nodiscard]] bool saved() const;
  /// A broker that is drained offers no room for queries, so its units and replicas leave. Throws
  /// Refusal if they have nowhere to go.
  void set_drained(bool drained, Instant now);

  /// Starts and stops units as the catalog and the seats have changed. Call it before letters are
  /// handled and again after, and before the summary is announced.
  void follow(Now now);
  /// Call after the host's turn.
  void advance(Now now);
  [[nodiscard]] Instant next_deadline() const;
  /// Units that have missed nothing so far are about to start again, so publishes should wait.
  [[nodiscard]] bool resuming() const { return restarts_.resuming(); }

  void for_each_owner(const Placer::Visit& visit);
  /// As Owner::evict.
  bool evict(const Key& key, BrokerId to, BrokerId home, const std::string& reason, Instant now);
  [[nodiscard]] const std::string& name_of(const Key& key) const { return names_.at(key.query()); }

  Placer& placer() { return placer_; }
  [[nodiscard]] std::size_t owned() const;
  [[nodiscard]] std::size_t replicas() const { return standbys_; }
  /// The newest, oldest first.
  [[nodiscard]] const std::deque<Accession>& accessions() const { return accessions_; }
  /// A member for each unit here of the query of that name, or of all if that is empty. A named one
  /// that is only known of has a member that says so.
  [[nodiscard]] boost::json::object reports(std::string_view name, Instant now) const;

 private:
  struct Unit {
    std::unique_ptr<Owner> owner;
    std::unique_ptr<Standby> standby;
    Succession succession;
    std::optional<std::uint64_t> losses;
    bool failure_logged = false;
    Instant due = never;
  };

  void follow_catalog(WallTime now);
  void follow_seat(const Key& key, Now now);
  /// The replica of a unit that was split goes to the half that this broker is to run.
  void pass_standby_to_half(Unit& unit, const Seat& split);
  void start(const Seat& seat, Unit& unit, const std::string& name, Now now);
  void stop_loop_through(const std::string& name, Instant now);
  [[nodiscard]] const Definition& definition_of(const Key& key) const {
    return *catalog_.find(names_.at(key.query()));
  }
  void attach(const Correspondent& owner, std::uint64_t first, Instant now);
  void set_standby(Unit& unit, std::unique_ptr<Standby> standby);
  void dismiss(Unit& unit, const std::string& reason);
  Instant attend(const Key& key, Unit& unit, Now now);
  void schedule(const Key& key, Instant at);
  std::function<void()> stirrer(const Key& key);
  /// For Host::stalled.
  [[nodiscard]] std::set<BrokerId> stalled_origins() const;
  void announce(Instant now);

  Context& context_;
  Catalog& catalog_;
  std::map<std::uint64_t, std::string> names_;
  std::map<std::string, std::uint64_t, std::less<>> ids_;
  /// Seats whose queries have only just come, and queries that may be part of a loop.
  std::set<Key> unseen_;
  std::set<std::string> unchecked_;
  Restarts restarts_;
  bool drained_ = false;
  bool brokers_changed_ = false;
  Instant sweep_at_;
  std::size_t standbys_ = 0;
  std::deque<Accession> accessions_;
  std::set<std::pair<Instant, Key>> agenda_;
  std::map<Key, Unit> units_;
  Placer placer_;
};

}  // namespace plait::broker::queries
