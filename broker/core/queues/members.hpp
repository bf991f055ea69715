// This broker's members of work queues. A group whose pattern reaches a durable topic gets a queue,
// and each of its members is enrolled with the queue's owner, wherever that is. Jobs come over the
// control stream and go into the member's outbox, and their results go back the same way.
//
// The queues of an edge's members are in the core. Its hub passes their messages on, as a guest
// here. While an edge is alone, it has queues of its own for the jobs that it has not uploaded.
//
// A member stays an ordinary member of its group for the topics that are not durable.
#pragma once

#include "broker/core/deliver/durable_delivery.hpp"
#include "broker/core/queues/catalog.hpp"
#include "broker/core/queues/done_jobs.hpp"
#include "broker/core/queues/member.hpp"
#include "qos/control/ownership.hpp"

namespace plait::broker::queues {

class Members {
 public:
  Members(overlay::Overlay& overlay, const qos::LaneTable& lanes, qos::ControlStream& stream,
          qos::Membership& membership, qos::Ownership& ownership, durable::LogDirectory& logs,
          durable::DurableDelivery& durable, Catalog& catalog, Subscriptions& subscriptions,
          protocol::Random& random, qos::Counters& counters)
      : overlay_(overlay),
        lanes_(lanes),
        stream_(stream),
        membership_(membership),
        ownership_(ownership),
        logs_(logs),
        durable_(durable),
        catalog_(catalog),
        subscriptions_(subscriptions),
        random_(random),
        counters_(counters) {}

  // About a session of this broker.

  /// The subscription is in that group, and is not confirmed before its queue is stored. A new
  /// queue starts at `from`.
  void add(Subscription& subscription, std::string group, std::string from, bool settles);
  /// Call before the subscription is removed. The jobs that its client has can still be settled.
  void leave(const Session& session, SubscriptionId id, Untaken untaken);
  void handle_presence(const Session& session);
  void handle_end(const Session& session);
  void handle_settle(const Session& session, const wire::SettleT& settle, Instant now);
  void handle_demand(const Session& session, const wire::DemandT& demand);
  /// Call before its outbox consumes up to `serial`.
  void handle_consumed(const Session& session, std::uint64_t serial, Instant now);

  // For the members at edges.

  using Number = std::uint64_t;
  using Channel = std::function<void(control::AboutQueueT& about)>;
  struct Seat {
    QueueId queue{};
    /// None while nobody serves the queue.
    qos::Instance server{};
    std::uint64_t term = 0;

    bool operator==(const Seat&) const = default;
  };
  /// Where the group's queue is served. It is created if the pattern reaches a durable topic.
  /// Throws InputError.
  Seat seat_for(Definition definition, Now now);
  [[nodiscard]] Seat seat_of(QueueId queue, Instant now);
  /// What an owner says to the member with that number goes to the channel.
  Number add_guest(Channel channel);
  void remove_guest(Number number) { guests_.erase(number); }
  /// At an edge: the way to its hub, or null while it has none.
  void use_hub(Channel channel, WallTime now);
  /// Until then the edge serves its own members, with the jobs from that position on. `done` gets
  /// those that they do, and is asked which they have done before.
  void stand_alone(std::string from, DoneJobs& done);

  /// Throws WireError.
  void handle(const qos::Instance& from, control::AboutQueueT& about, Instant now);
  void handle_policies() { followed_.reset(); }
  /// Members get no more jobs.
  void handle_shutdown();
  /// After that: their jobs are settled, and the owners know it.
  [[nodiscard]] bool flushed() const;

  void advance(Now now);
  [[nodiscard]] Instant next_deadline() const {
    return !entries_.empty() && followed_ != basis() ? Instant() : agenda_.next_deadline();
  }

 private:
  /// A member's standing with one owner in one term.
  struct Enrolment {
    QueueId queue{};
    qos::Instance owner{};
    std::uint64_t term = 0;
    Duration latency{};
    bool admitted = false;
    qos::Request request{{2, {100ms, 2s}}};
    /// As last reported.
    std::size_t window = 0;
    bool present = false;
  };

  struct Entry {
    Member member;
    /// Null once it has ended.
    Session* session;
    SubscriptionId id;
    GroupId group;
    /// Of the queue that it would create.
    Definition definition;
    std::string filter;
    bool seen = false;
    bool had_queue = false;
    /// Its queue and its enrolment are up to date, and only an event can change them.
    bool placed = false;
    Queueing queueing = Queueing::none;
    /// Its subscription has ended, and its client has asked for that.
    bool leaving = false;
    bool said_farewell = false;
    /// Its client has been away, and its outbox may have jobs that are no longer its own.
    bool stale = false;
    Instant absent_since = never;
    std::uint32_t round = 0;
    Enrolment enrolment{};
  };

  /// Null if there is none. Its entry is then due.
  Entry* touch(const Session& session, SubscriptionId id);
  [[nodiscard]] std::vector<SubscriptionId> ids_of(const Session& session) const;
  [[nodiscard]] bool is_up(const qos::Instance& owner) const {
    return by_hub() ? hub_ && owner == hub_instance_ : membership_.up(owner);
  }
  [[nodiscard]] bool by_hub() const { return overlay_.is_edge() && done_alone_ == nullptr; }
  /// The versions of all that says which queue a member has, and where.
  [[nodiscard]] std::uint64_t basis() const {
    return catalog_.version() + logs_.version() + ownership_.version() + membership_.version();
  }
  /// Each returns when to call again.
  Instant attend(Number number, Entry& entry, Now now);
  Instant watch_client(Entry& entry, Instant now);

  [[nodiscard]] bool reaches_durable(std::string_view pattern);
  /// Finds or creates it. Throws InputError.
  QueueId queue_for(Entry& entry, Now now);
  QueueId create_queue(Definition& definition, Now now);
  /// A position from which a queue that is created later has all that is published from now on.
  [[nodiscard]] std::string present_position(std::string_view pattern, WallTime now);
  /// Follows the queue's assignment.
  void place(Entry& entry, QueueId queue, Instant now);
  /// Returns false if that has to wait.
  bool confirm(Entry& entry);
  [[nodiscard]] bool takes_jobs(const Entry& entry, Instant now) const;
  void report(Number number, Entry& entry, Instant now);
  void deliver(Entry& entry, control::JobsT& jobs, Instant now);
  void note_done(const Entry& entry, std::span<const control::JobResultsT> results);
  void revoke(Entry& entry, const std::string& reason);
  static void start_over(Entry& entry, Enrolment enrolment);
  void post(const qos::Instance& to, control::AboutQueueT about);
  template <class News>
  void send(Number number, const Entry& entry, News news);

  overlay::Overlay& overlay_;
  const qos::LaneTable& lanes_;
  qos::ControlStream& stream_;
  qos::Membership& membership_;
  qos::Ownership& ownership_;
  durable::LogDirectory& logs_;
  durable::DurableDelivery& durable_;
  Catalog& catalog_;
  Subscriptions& subscriptions_;
  protocol::Random& random_;
  qos::Counters& counters_;

  std::map<Number, Entry> entries_;
  std::map<std::pair<PublisherId, SubscriptionId>, Number> numbers_;
  std::map<Number, Channel> guests_;
  Channel hub_;
  /// Another for each channel.
  qos::Instance hub_instance_;
  /// Null unless this is an edge that stands alone.
  DoneJobs* done_alone_ = nullptr;
  std::string alone_from_;
  Number last_number_ = 0;
  protocol::TimerQueue<Number> agenda_;
  std::optional<std::uint64_t> followed_;
  bool closing_ = false;
};

/// One message about a queue, for the control stream.
template <class News>
control::AboutQueueT about_queue(QueueId queue, std::uint64_t term, std::uint64_t member,
                                 std::uint32_t round, News news) {
  control::AboutQueueT about{
      .queue = static_cast<std::uint64_t>(queue), .term = term, .member = member, .round = round};
  about.content.Set(std::move(news));
  return about;
}

}  // namespace plait::broker::queues
