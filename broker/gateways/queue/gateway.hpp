// This broker's part in every work queue of the overlay: it runs those whose assignments name it,
// keeps copies of those that it backs up, and watches over the rest in case they are orphaned.
//
// An owner saves its queue's state ten times a second, to its own store and to its backup's. Jobs
// are promised at least once, so nothing waits for that: a successor repeats what was done since.
// For the same reason an owner that is cut off goes on serving its side, as a caretaker would, and
// hands in what it has finished when it learns that it was replaced.
#pragma once

#include "broker/gateways/gateway.hpp"
#include "broker/gateways/queue/queue.hpp"
#include "qos/control/succession.hpp"
#include "routing/paths/distances.hpp"

namespace plait::broker::queue {

class Gateway final : public broker::Gateway {
 public:
  struct Control {
    qos::Membership& membership;
    qos::Ownership& ownership;
    qos::Succession& succession;
  };

  Gateway(overlay::Overlay& overlay, routing::Router& router, Control control,
          queues::Catalog& catalog, queues::Members& members, durable::LogDirectory& logs,
          qos::StableStorage& storage, Queue::Services services);

  /// Throws WireError.
  void handle(const qos::Instance& from, control::AboutQueueT& about, Now now);
  void handle_reload(Now /*now*/) override {}
  void handle_shutdown(Now now) override;
  [[nodiscard]] bool flushed() const override;
  void say_farewell() override;

  void advance(Now now);
  [[nodiscard]] Instant next_deadline() const;

  /// The reports of the queues that run here, by their ids.
  [[nodiscard]] boost::json::object reports(Instant now) const;

 private:
  using QueueId = queues::QueueId;

  struct Entry {
    /// Null unless it runs here.
    std::unique_ptr<Queue> queue;
    /// The last state that this broker has had, packed, while it does not run the queue.
    Bytes copy;
    /// The term whose owner has been offered that, or has sent it.
    std::uint64_t copy_term = 0;
    Instant orphaned_since = never;

    // While it runs here.
    /// It is new, and a commit with its start is under way.
    bool founding = false;
    qos::Instance copied_to{};
    Instant save_at{};
    /// Whether the registry is due a newer position, and when it may have one.
    bool outline_stale = false;
    Instant outline_at{};
    Instant staff_at{};
    /// It is handing the queue to a broker that has a store.
    bool yields = false;
  };

  [[nodiscard]] std::uint64_t basis() const;
  void follow(Now now);
  /// Each returns when to call again.
  Instant attend(QueueId id, Entry& entry, Now now);

  Instant save(QueueId id, Entry& entry, const qos::Instance& backup, Now now);
  Instant stand_by(QueueId id, Entry& entry, const qos::Assignment& assignment, Instant now);
  /// It is drained, or retires.
  [[nodiscard]] bool is_leaving(const qos::Instance& broker) const;
  /// As the owner, it proposes a backup and voters, or a better owner.
  Instant staff(Entry& entry, const qos::Assignment& assignment, Instant now);
  void start(QueueId id, Entry& entry, const qos::Assignment& assignment, Instant now);
  /// An empty state erases the copy.
  void keep(QueueId id, Entry& entry, Bytes state);
  Duration distance(BrokerId from, BrokerId to);

  overlay::Overlay& overlay_;
  routing::Router& router_;
  qos::Membership& membership_;
  qos::Ownership& ownership_;
  qos::Succession& succession_;
  queues::Catalog& catalog_;
  queues::Members& members_;
  durable::LogDirectory& logs_;
  qos::StableStorage& storage_;
  Queue::Services services_;

  protocol::TimerQueue<QueueId> agenda_;
  std::map<QueueId, Entry> entries_;
  std::optional<std::uint64_t> followed_;
  std::optional<routing::Distances> distances_;
  std::uint64_t distances_version_ = 0;
  bool closing_ = false;
};

}  // namespace plait::broker::queue
