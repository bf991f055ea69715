// The subscribing half of a session: which subscriptions the broker should hold and which it is
// known to, the serials of what it sends, and how far the application has got through them.
#pragma once

#include <deque>
#include <map>
#include <set>

#include "client/session_events.hpp"
#include "client/settlements.hpp"
#include "protocol/sequences.hpp"
#include "protocol/stream_marks.hpp"
#include "protocol/wire/frame.hpp"

namespace plait::client {

struct SubscriptionSpec {
  std::string pattern;
  std::string filter;
  /// Zero for none.
  Duration budget{};
  std::string group{};
  bool retained = true;
  /// In place of all the above: a statement whose results are the messages.
  std::string query{};
  Duration lateness{};
  Duration idle{};
  Duration corrections{};
  /// Both are as in SubscribeOptions.
  std::string from{};
  std::string name{};
  /// For a query.
  WallTime until{};
  bool spread = false;
  bool latest = false;
  /// For a member of a group: Session::settle() acknowledges its jobs. Otherwise consume() does.
  bool settles = false;
};

/// Throws InputError unless a broker would understand it.
void check_subscription(const SubscriptionSpec& spec);

class Subscriber {
 public:
  explicit Subscriber(std::deque<Event>& events) : events_(events) {}

  SubscriptionId subscribe(SubscriptionSpec spec);
  void unsubscribe(SubscriptionId id, std::optional<Position> unread);
  [[nodiscard]] bool current(Receipt receipt) const {
    return static_cast<std::uint64_t>(receipt) > earlier_serials_;
  }
  [[nodiscard]] bool confirmed(SubscriptionId id) const;
  void consume(Receipt receipt);
  /// The application has taken a message, which may not have finished a frame.
  void handle_progress() { consumed_due_ = working_ = true; }
  /// Asks the broker to hold the subscription's durable messages back, or to go on sending them.
  void pause(SubscriptionId id, bool paused);
  void settle(const Message& message, const Settlement& settlement);
  void demand(SubscriptionId id) { settlements_.demand(id); }
  [[nodiscard]] const Settlements& settlements() const { return settlements_; }

  /// The serial of the last frame that arrived.
  [[nodiscard]] std::uint64_t received() const { return consumed_ + unfinished_.size(); }

  /// After a Welcome: the broker has kept the session, or it has not.
  void resume();
  void restart(const std::string& reason);

  /// Grows whenever a subscription begins or ends.
  [[nodiscard]] std::uint64_t changes() const { return changes_; }
  /// Whether every subscription is confirmed, and none is a query.
  [[nodiscard]] bool settled() const;
  /// The application has yet to get through messages of a group, or to settle jobs. Only the broker
  /// that sent them could take them back.
  [[nodiscard]] bool holds_group_messages() const {
    return consumed_ < last_grouped_ || settlements_.holds_jobs();
  }
  /// The Subscribe frames that give another broker the subscriptions from where they are now.
  [[nodiscard]] Bytes copies() const;
  /// Continues after serial `received` of another session, which has the same subscriptions and may
  /// repeat some messages.
  void switch_session(std::uint64_t received);

  /// Each throws WireError.
  void handle(wire::SubscribedT& subscribed);
  void handle(wire::DeliverT& deliver, const protocol::Frame& frame, Instant now);
  void handle(const wire::GapT& gap);
  void handle(const wire::EndedT& ended);
  void handle(const wire::BudgetNoticeT& notice);
  void handle(wire::FieldNoticeT& notice);
  /// A Transfer frame that takes a serial: `cut` or `bridged`. Messages after it may be repeats.
  void handle_seam(const wire::TransferT& seam);

  /// Does not count credit and the verdicts that can wait with it, which write() sends along with
  /// any other output.
  [[nodiscard]] bool has_output() const;
  [[nodiscard]] bool owes_credit() const { return consumed_due_ || settlements_.pending(); }
  /// Appends whole frames until `out` has `enough` bytes.
  void write(Bytes& out, std::size_t enough, Instant now);
  /// Writes only verdicts and the Unsubscribe frames that give messages back to groups, for the
  /// session's end.
  void write_for_groups(Bytes& out, Instant now);

 private:
  struct Held {
    SubscriptionSpec spec;
    bool written = false;
    bool confirmed = false;
    bool ever_confirmed = false;
    /// It was once confirmed or delivered to, so losing the session is a gap.
    bool started = false;
    /// How far durable messages have arrived, which is where a new session goes on.
    protocol::Position received{};
    /// All of its topics are durable, so a new session misses nothing.
    bool durable = false;
    bool paused = false;
    bool finished = false;
    /// Two brokers have had it at once, so durable messages may come twice.
    bool overlapped = false;
    /// A gap for a lost session has been reported, and the new session has not yet confirmed it.
    bool lost_session = false;
    /// Live messages came meanwhile. They were only those that other subscriptions had drawn to
    /// that broker, so the confirmation brings another gap.
    bool may_have_holes = false;
    /// Each session would bring these notices again.
    bool told_unknown = false;
    bool told_unreadable = false;
  };

  /// An Unsubscribe has no answer, but the answer to any later Subscribe shows that it arrived.
  struct PendingUnsubscribe {
    wire::UnsubscribeT frame;
    SubscriptionId newest_then;
  };

  static wire::SubscribeT frame_of(SubscriptionId id, const Held& held);
  /// Starts the serials of another session, after `received`.
  void begin_serials(std::uint64_t received);
  protocol::Selection without_retries(SubscriptionId id, const protocol::Batch& batch,
                                      const protocol::Selection& messages);
  void handle_jobs(wire::DeliverT& deliver, const protocol::Frame& frame, Instant now);
  void expect_serial(std::uint64_t serial) const;
  /// Takes the next serial, which is finished once `receipts` receipts have come back.
  void take_serial(std::size_t receipts);
  void skip_finished();

  std::deque<Event>& events_;
  protocol::StreamMarks marks_;
  /// Of the latest publishers of durable messages.
  protocol::Generations<std::pair<PublisherId, SubscriptionId>, protocol::SequenceSet>
      durable_sequences_{1024};
  std::uint64_t sessions_ = 0;
  std::uint64_t changes_ = 0;
  std::map<SubscriptionId, Held> held_;
  SubscriptionId newest_id_ = SubscriptionId::none;
  std::set<SubscriptionId> to_subscribe_;
  std::set<SubscriptionId> to_pause_;
  std::deque<PendingUnsubscribe> unsubscribes_;
  std::size_t unsubscribes_written_ = 0;
  Settlements settlements_;

  /// The receipts still out for each serial after consumed_.
  std::deque<std::size_t> unfinished_;
  std::uint64_t consumed_ = 0;
  std::uint64_t last_grouped_ = 0;
  bool consumed_due_ = false;
  bool working_ = false;
  /// A receipt is its serial plus the serials of all earlier sessions.
  std::uint64_t earlier_serials_ = 0;
};

}  // namespace plait::client
