// This broker's part in every unit of the overlay: it runs those whose assignments name it, backs
// up those whose owners ask, and watches over the rest in case they are orphaned.
#pragma once

#include "qos/control/succession.hpp"
#include "query_layer/cluster/backup_unit.hpp"
#include "query_layer/cluster/placer.hpp"
#include "query_layer/cluster/restarts.hpp"

namespace plait::query_layer {

/// A unit has begun to run here, after a move, a failure or a split.
struct Accession {
  std::string query;
  std::string reason;
  Instant at;
};

class UnitManager {
 public:
  static constexpr std::size_t max_accessions = 20;

  /// Throws WireError if the store's checkpoints are malformed.
  UnitManager(overlay::Overlay& overlay, Host& host, Catalog& catalog, qos::ControlStream& stream,
              qos::Barriers& barriers, qos::Membership& membership, qos::Ownership& ownership,
              qos::LaneTable& lanes, qos::StableStorage& storage, qos::Succession& succession);

  /// Throws WireError.
  void handle(const Instance& from, control::AboutT& about, Now now);
  void handle_reload();
  /// The units go to their backups, or else take a last checkpoint.
  void handle_shutdown(Instant now);
  [[nodiscard]] bool saved() const;
  /// A broker that is drained offers no room for queries, so its units and replicas leave. Throws
  /// Refusal if they have nowhere to go.
  void set_drained(bool drained, Instant now);

  /// Starts and stops units as the catalog and the assignments have changed.
  void follow(Now now);
  void advance(Now now);
  [[nodiscard]] Instant next_deadline() const;
  /// Units that have missed nothing so far are about to start again, so publishes should wait.
  [[nodiscard]] bool resuming() const { return restarts_.resuming(); }

  void for_each_owner(const Placer::Visit& visit);
  /// As Owner::evict.
  bool evict(const Key& key, BrokerId to, BrokerId home, const std::string& reason, Instant now);
  [[nodiscard]] const std::string& name_of(const Key& key) const {
    return names_.at(key.resource());
  }

  [[nodiscard]] double load_of(Owner& owner, Instant now) const {
    return host_.load(owner.runner().id(), now);
  }
  [[nodiscard]] std::size_t workers() const { return host_.options().workers; }
  Placer& placer() { return placer_; }
  [[nodiscard]] std::size_t owned() const;
  [[nodiscard]] std::size_t replicas() const { return backup_units_; }
  /// The newest, oldest first.
  [[nodiscard]] const std::deque<Accession>& accessions() const { return accessions_; }
  /// The owners' reports on the query of that name, or on all if it is empty, by the texts of their
  /// keys. A named query that this broker knows also gets an empty member under its id.
  [[nodiscard]] boost::json::object reports(std::string_view name, Instant now) const;

 private:
  struct Unit {
    std::unique_ptr<Owner> owner;
    std::unique_ptr<BackupUnit> backup_unit;
    Instant orphaned_since = never;
    std::optional<std::uint64_t> losses;
    bool failure_logged = false;
  };

  void follow_catalog(WallTime now);
  void follow_assignment(const Key& key, Now now);
  /// The replica of a unit that was split goes to the half that this broker is to run.
  void pass_backup_unit_to_half(Unit& unit, const Assignment& split);
  void start(const Assignment& assignment, Unit& unit, Now now);
  /// At an edge: a query of the core comes without an assignment.
  void admit_guest(const Definition& definition, Now now);
  void stop_loop_through(const std::string& name, Instant now);
  [[nodiscard]] const Definition& definition_of(const Key& key) const {
    return *catalog_.find(name_of(key));
  }
  void attach(const ReplicaAddress& owner, std::uint64_t first, Instant now);
  void set_backup_unit(Unit& unit, std::unique_ptr<BackupUnit> backup_unit);
  void dismiss(Unit& unit, const std::string& reason);
  [[nodiscard]] bool may_adopt(const Definition& definition) const;
  Instant attend(const Key& key, Unit& unit, Now now);
  void schedule(const Key& key, Instant at);
  std::function<void()> stirrer(const Key& key);
  /// For Host::stalled.
  [[nodiscard]] std::set<BrokerId> stalled_origins() const;
  void announce(Instant now);

  overlay::Overlay& overlay_;
  Host& host_;
  Catalog& catalog_;
  qos::ControlStream& stream_;
  qos::Barriers& barriers_;
  qos::Membership& membership_;
  qos::Ownership& ownership_;
  qos::Succession& succession_;
  CheckpointStore checkpoints_;
  BackupPool pool_;
  std::map<std::uint64_t, std::string> names_;
  std::map<std::string, std::uint64_t, std::less<>> ids_;
  /// Assignments whose queries have only just come, and queries that may be part of a loop.
  std::set<Key> unseen_;
  std::set<std::string> unchecked_;
  Restarts restarts_;
  bool drained_ = false;
  std::uint64_t membership_version_ = 0;
  bool brokers_changed_ = false;
  Instant sweep_at_;
  std::size_t backup_units_ = 0;
  std::deque<Accession> accessions_;
  protocol::TimerQueue<Key> agenda_;
  std::map<Key, Unit> units_;
  Placer placer_;
};

}  // namespace plait::query_layer
