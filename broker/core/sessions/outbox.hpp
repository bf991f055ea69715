// What one client has yet to consume, in order and numbered by serial. Items stay until the client
// is done with them, so that a new connection can go on from any serial.
//
// Its backlog says when publishers wait (qos/lanes/backlog.hpp). New messages become counts in gaps
// only once it is full and the client is stuck or away. Timely messages make nobody wait, so they
// become gaps at the window already, and also if they expire here.
//
// Two kinds of item cannot be written as they are, and the client waits until they have been
// replaced: a page that is in the store (outbox_pages.cpp), and messages that have yet to be
// matched against the session's own filters (outbox_unmatched.cpp). outbox_latest.cpp thins out
// `latest` messages.
#pragma once

#include <functional>
#include <tuple>
#include <variant>

#include <boost/container/deque.hpp>

#include "broker/core/sessions/deferred_free.hpp"
#include "config/node_options.hpp"
#include "qos/arrival.hpp"
#include "qos/counters.hpp"
#include "qos/lanes/backlog.hpp"
#include "qos/page.hpp"

namespace plait::broker {

/// Messages of one batch for some of a client's subscriptions.
struct QueuedDelivery {
  /// `wanted` is everything that a target names.
  qos::Arrival arrival;
  std::vector<wire::Target> targets;
  /// It is from the store of retained messages.
  bool retained = false;
  LaneId lane{};
  /// It is for a stored session, and all of it goes at most once, so the store need not have it.
  bool fleeting = false;
  /// It is for `latest` subscriptions, or for members of a shared group.
  bool latest = false;
  bool grouped = false;
  /// If not 0, its messages are jobs of a work queue, for one member, on that try.
  std::uint32_t tries = 0;

  /// Its targets name no subscription yet.
  [[nodiscard]] bool unmatched() const {
    return targets.front().subscription() == SubscriptionId::none;
  }
};

/// Stands for consecutive items that are in the store. The page goes with its last reference.
struct Spilled {
  qos::PagePtr page;
  /// What the items count in the backlog.
  std::size_t bytes;
  /// What the client is told if they are lost.
  std::vector<wire::GapT> gaps;
};

/// When the expiry that its publisher gave a message has passed.
Instant expiry_of(const protocol::MessageView& message, Instant born);

class Outbox {
 public:
  using Item = std::variant<QueuedDelivery, wire::GapT, wire::BudgetNoticeT, wire::EndedT,
                            wire::TransferT, Spilled>;

  /// Serials close up when an item is taken out. An item keeps its number, and numbers ascend.
  struct Slot {
    Item item;
    std::uint64_t number;
    /// When it was queued, or written if it has been.
    Instant since{};
    qos::Memory::Charge charge{};
  };
  /// Unlike the standard one, it allocates nothing for a client that is sent nothing.
  using Slots = boost::container::deque<Slot>;

  Outbox(const config::NodeOptions& options, qos::Memory& memory, qos::Counters& counters);

  /// A gap for no subscription goes to each of these, which have to stay where they are.
  void set_audience(const std::map<SubscriptionId, std::uint32_t>& subscriptions) {
    audience_ = &subscriptions;
  }
  /// Nobody waits for a client that is away.
  void set_away(bool away) { away_ = away; }

  /// Returns false if the buffer is full, and the messages have become gaps. Nobody waits with
  /// retained messages, so they have the buffer and the size of their `store`, and no more.
  bool add(QueuedDelivery queued, Instant now, std::size_t store = 0);
  /// For a caller that has found room already.
  void put(QueuedDelivery queued, Instant now);
  void add(const wire::GapT& gap, Instant now);
  void add_gaps(std::span<const wire::Target> targets, wire::GapCause cause,
                const std::string& origin, Instant now);
  void add(wire::BudgetNoticeT notice, Instant now) { push(std::move(notice), now); }
  void add(wire::EndedT ended, Instant now) { push(ended, now); }
  void add(wire::TransferT transfer, Instant now) {
    push_deferred(now);
    push(std::move(transfer), now);
  }
  /// The serial of the newest transfer, or else the last that was consumed.
  [[nodiscard]] std::uint64_t last_transfer() const;
  std::vector<wire::GapT> gaps_after(std::uint64_t serial, Instant now);
  /// While it withholds, new items wait aside and get no serials. Returns whether it did.
  bool withhold(bool on);
  /// Queues the withheld items behind all others.
  void release(Instant now);

  // For items that have yet to be matched.

  /// The first of them; null if there is none.
  const Slot* first_unmatched();
  [[nodiscard]] std::size_t unmatched_bytes() const { return unmatched_; }
  /// Whether the filters are behind, and not only the client.
  [[nodiscard]] bool matching_lags() const { return backlog_.fills_half_window(unmatched_); }
  [[nodiscard]] std::uint64_t last_number() const { return last_number_; }
  /// Those `messages` of that item have been matched, and have given `results`. Those of
  /// durable messages have been added already.
  void resolve(const protocol::Selection& messages, std::vector<QueuedDelivery> results,
               Instant now);

  // For a backlog that goes to the store.

  /// Whether the store takes what the buffer cannot.
  void set_spilling(bool on) { backlog_.set_spilling(on); }
  [[nodiscard]] bool wants_to_spill() const {
    return backlog_.wants_to_spill(in_flight_, spill_mark());
  }
  /// Replaces the newest items that can be spilled with what `write` makes of them. Returns false
  /// if there are too few.
  bool page_out(const std::function<Spilled(const std::vector<Slot>&)>& write);
  /// The page that the client will soon come to; null if there is none.
  [[nodiscard]] const Spilled* page_due() const;
  /// Puts a page's items back. With none, the page is lost.
  void page_in(const qos::Page& page, std::vector<Slot> slots, Instant now);

  // For a session that is stored.

  /// `changed` is called whenever there is more to store. Null ends that.
  void watch(std::function<void()> changed) { watcher_ = std::move(changed); }
  /// Whether the store has to have it.
  static bool lasts(const Item& item);
  [[nodiscard]] const Slots& slots() const { return items_; }
  /// The numbers of the items that were changed or taken out since the last call.
  std::vector<std::uint64_t> take_revised() { return std::exchange(revised_, {}); }
  /// The gaps that wait for room.
  [[nodiscard]] std::vector<wire::GapT> deferred() const;
  /// Into an empty outbox. Items up to the number `written` have been taken.
  void restore(std::vector<Slot> slots, std::uint64_t written, Instant now);
  /// The number of the last item that was taken.
  [[nodiscard]] std::uint64_t written_number() const { return written_number_; }

  /// The next item to write, which has the serial written() from then on. Null if there is none, if
  /// it is not ready, or if the client has yet to make room for it.
  const Item* take(Instant now);
  /// How much to write to the connection at a time.
  [[nodiscard]] std::size_t write_size() const { return memory_->tight() ? 16 * KiB : 192 * KiB; }
  [[nodiscard]] std::uint64_t written() const { return written_; }
  [[nodiscard]] std::uint64_t consumed() const { return consumed_; }

  /// The serial of the newest item.
  [[nodiscard]] std::uint64_t added() const { return consumed_ + items_.size(); }
  [[nodiscard]] bool has_unwritten() const { return written_ < added(); }
  /// The item must not have been consumed.
  [[nodiscard]] const Item& at(std::uint64_t serial) const {
    return items_[serial - consumed_ - 1].item;
  }

  /// Throws WireError for a serial that was never written.
  void consume(std::uint64_t serial, Instant now);
  /// The client has taken a message of an item that it has not finished.
  void handle_progress(Instant now) {
    backlog_.handle_progress(now);
    stuck_since_ = never;
  }
  /// Goes on after `serial`, and returns false if it cannot.
  bool rewind(std::uint64_t serial);

  /// The messages for a subscription in the unconsumed items from `serial` on, without jobs.
  [[nodiscard]] std::vector<qos::Arrival> held_for(SubscriptionId id, std::uint64_t serial,
                                                   std::size_t skip_in_first) const;
  /// Takes out the unwritten items that `goes` accepts, and returns them.
  std::vector<QueuedDelivery> withdraw(const std::function<bool(const QueuedDelivery&)>& goes,
                                       Instant now);
  /// Takes out of the unwritten items the messages whose topics are not `allowed`.
  void censor(const std::function<bool(std::string_view)>& allowed, Instant now);

  /// If there is no room for `queued`, takes the messages that have expired out of the unwritten
  /// items. Returns their number.
  std::size_t make_room(const QueuedDelivery& queued, Instant now);
  /// Turns some of the newest unwritten messages in memory into gaps. Returns false if it has none.
  bool evict(Instant now);
  /// For an outbox that is about to be destroyed.
  void give_up(DeferredFree& deferred) { deferred.take(items_); }
  /// The connection has taken all that was written.
  void handle_drained(Instant now) { backlog_.handle_arrival(now); }
  void advance(Instant now) { backlog_.advance(now); }
  [[nodiscard]] const qos::Backlog& backlog() const { return backlog_; }
  /// How many bytes its publishers may add before they wait. SIZE_MAX unless it slows them.
  [[nodiscard]] std::size_t room() const;
  /// Thinning does not bound `latest` messages whose topics never repeat.
  [[nodiscard]] bool has_room_for_latest() const;
  /// Nobody waits for its client.
  [[nodiscard]] bool idle() const { return away_ || backlog_.stuck(); }
  [[nodiscard]] bool full() const { return idle() && !has_space(); }
  /// Since when it has been dropping messages with nothing consumed.
  [[nodiscard]] Instant stuck_since() const { return stuck_since_; }

 private:
  /// Gaps that wait for room, merged so that their number is bounded.
  using Deferred = std::map<std::tuple<SubscriptionId, wire::GapCause, std::string>, std::uint64_t>;

  struct Aside {
    std::vector<Item> withheld;
    /// Swapped with `deferred_` whenever withholding starts or stops.
    Deferred deferred;
  };

  using Place = Slots::iterator;
  using Keep = std::function<protocol::Selection(const QueuedDelivery&)>;

  static std::size_t size_of(const Item& item);
  /// Charges the memory for a slot whose item is new or has changed.
  void charge(Slot& slot);
  Place unwritten() { return items_.begin() + static_cast<std::ptrdiff_t>(written_ - consumed_); }
  [[nodiscard]] bool has_space() const;
  [[nodiscard]] std::size_t spill_mark() const { return limits_->buffer / 2; }
  [[nodiscard]] bool may_write(Instant now) const;
  /// Puts gaps in the place of an unwritten item.
  void replace(Place place, std::span<const wire::GapT> gaps, Instant now);
  /// Notes that the item has joined the backlog (1) or left it (-1).
  void count(const Item& item, int sign);
  void handle_latest(std::size_t bytes, Instant now);
  void freeze_if_behind(Instant now);
  /// Leaves of the unwritten `latest` messages after `frozen_` only the newest on each topic.
  void thin_out(Instant now);
  void push(Item item, Instant now);
  void defer(const wire::GapT& gap);
  void defer(std::span<const wire::Target> targets, wire::GapCause cause,
             const std::string& origin);
  void push_deferred(Instant now);
  void expire_next(Instant now);
  [[nodiscard]] bool has_room(const QueuedDelivery& queued, std::size_t store) const;
  /// Leaves of each QueuedDelivery from `first` on what `keep` returns.
  void sift(Place first, const Keep& keep, Instant now);
  static void narrow(QueuedDelivery& queued, protocol::Selection kept);
  void note_revised(const Slot& slot);

  const config::ClientLimits* limits_;
  qos::Memory* memory_;
  qos::Counters* counters_;
  const std::map<SubscriptionId, std::uint32_t>* audience_ = nullptr;
  qos::Backlog backlog_;
  /// Of the backlog's bytes: those that were written, are unmatched, and are `latest`.
  std::size_t in_flight_ = 0;
  std::size_t unmatched_ = 0;
  std::size_t latest_ = 0;
  bool away_ = false;
  bool withholding_ = false;

  /// Items up to this number were read back, and are not spilled again while the client is here.
  std::uint64_t paged_in_ = 0;
  /// No item up to this number is unmatched.
  std::uint64_t matched_ = 0;
  /// The last results that went out of turn, and the last Transfer.
  std::uint64_t appended_ = 0;
  std::uint64_t transfer_ = 0;
  /// Items up to this number are the values that a client that is behind is being sent.
  std::uint64_t frozen_ = 0;
  /// The `latest` bytes that the last thinning left and that have come since, and since when.
  std::size_t thinned_ = 0;
  std::size_t unthinned_ = 0;
  Instant unthinned_since_;
  Slots items_;
  /// Null until it first withholds.
  std::unique_ptr<Aside> aside_;
  /// The client may have had the items up to this one from its last broker, so only it can tell
  /// which have expired.
  std::uint64_t released_ = 0;
  std::uint64_t consumed_ = 0;
  std::uint64_t written_ = 0;
  std::uint64_t last_number_ = 0;
  std::uint64_t written_number_ = 0;
  std::function<void()> watcher_;
  std::vector<std::uint64_t> revised_;
  /// The last scan for expired messages saw the items up to that number, of which none expires
  /// before `first_expiry_`. The next waits until `search_at_`, which bounds the time spent on
  /// scans.
  std::uint64_t searched_number_ = 0;
  Instant first_expiry_;
  Instant search_at_;
  Deferred deferred_;

  Instant stuck_since_ = never;
};

}  // namespace plait::broker
