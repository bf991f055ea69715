// The origin's end of one lane to one destination. Messages are numbered without gaps and kept
// until the destination has handed them to its subscribers.
//
// Nothing is resent down a path on a timer alone, which on a slow link would pile copies behind the
// original. A stream keeps its order, so when the destination answers a later transmission and
// still lacks an earlier one, that one is lost for certain. Datagrams and stripes overtake each
// other, so there the hole has to outlast the hops' own repair. The timer only sends a poll to get
// such an answer. A window limits what is on its way: a loss halves it and progress regrows it.
// What lies beyond it waits here, as part of the destination's backlog.
//
// The plan's further routes get copies of what the first has been sent, at once or when its
// acknowledgement is overdue. Copies are never sent again: they only race the original. Where the
// plan has stripes, a message's first sending is shared among all routes, and any later one is
// whole.
//
// A message goes down one path once, unless it is known to be lost. Otherwise a route that swings
// between two crowded paths would add the whole window to their queues with every swing.
#pragma once

#include <deque>
#include <ranges>

#include "qos/arrival.hpp"
#include "qos/budgets/plan.hpp"
#include "qos/counters.hpp"
#include "qos/lanes/backlog.hpp"
#include "qos/options.hpp"
#include "qos/page.hpp"

namespace plait::qos {

/// Where a batch lies while it is in the store.
struct PagedBatch {
  PagePtr page;
  std::uint32_t index = 0;
  std::uint32_t footprint = 0;
  /// The batch takes this offset of the present incarnation as it comes back.
  std::uint64_t first_offset = 0;
};

/// Messages that entered a lane together.
struct Parcel {
  /// Rises with each parcel of the origin, and is the same for all its destinations.
  std::uint64_t order = 0;
  /// Null while it is `paged`.
  protocol::BatchPtr batch;
  protocol::Selection wanted;
  Instant born;
  ProducerEpoch epoch{};
  ClaimsPtr claims{};
  /// It is for groups alone, and their claims have gone to other brokers.
  bool emptied = false;
  /// Messages before it that an earlier incarnation dropped, for the destination to report.
  std::uint64_t dropped_before = 0;
  /// As in wire::Destination.
  std::uint32_t latest_of = 0;
  PagedBatch paged{};
  /// Both as in Arrival, for a parcel that a hub passes on to an edge.
  Trail trail{};
  bool inherited = false;

  /// How many messages would be lost with it. A log still has the durable ones.
  [[nodiscard]] std::size_t at_stake() const {
    if (emptied) return 0;
    if (!batch || !batch->durable()) return wanted.size();
    protocol::Selection claimed;
    if (claims && !claims->served) {
      for (const auto& [group, messages] : claims->groups) claimed = claimed.united(messages);
    }
    return claimed.size();
  }
};

/// A parcel that passes from one incarnation of its origin to the next.
struct Owed {
  BrokerId destination;
  Parcel parcel;
};

/// One destination's part in a frame that is about to go. A poll has no parcel.
struct Sending {
  const Parcel* parcel;
  wire::DestinationT destination;
  wire::EnvelopeT envelope;
  /// The destination may not know the lane's pattern yet.
  bool introduce;
  /// If there are stripes, which of them it is.
  std::uint8_t stripes = 0;
  std::uint8_t stripe = 0;
};

class LaneSender {
 public:
  /// `site` is the backlog of all the destination's lanes that slow their publishers.
  LaneSender(const Options& options, Incarnation destination, std::uint32_t stream, Backlog& site,
             Memory& memory, Counters& counters);

  void push(Parcel parcel, Instant now);
  /// Numbers messages that are never sent; the destination will report a gap. It keeps no parcel.
  void skip(std::size_t messages) { next_sequence_ += messages; }
  /// Gives up the oldest parcel; the destination will report a gap.
  void drop_oldest(Instant now);
  /// The destination has started again from its store, which has all that it acknowledged as
  /// consumed. The rest is sent again under the same numbers.
  void handle_restart(Incarnation destination);
  /// Returns false if it is for another stream or incarnation.
  bool handle_ack(const wire::AckT& ack, Instant now);
  void set_plan(Plan plan, Instant now);
  /// Asks for an acknowledgement of all that it has been given, at once. Returns whether that is
  /// news.
  bool hurry(Instant now) {
    const bool news =
        edge_lane_ && !idle() && std::exchange(hurried_until_, next_sequence_) < next_sequence_;
    if (news) poll_at_ = now;
    return news;
  }

  /// Appends what is to be sent now. The parcels stay valid until the next call of any kind.
  void poll(std::vector<Sending>& out, Instant now);
  /// The order of the first parcel that has never been sent, or 0.
  [[nodiscard]] std::uint64_t next_order() const;
  /// Lets the next poll exceed its window for the parcels up to that order, which another
  /// destination is being sent. One frame then serves both as far as their paths agree.
  void follow(std::uint64_t order) { followed_ = order; }
  [[nodiscard]] Instant next_deadline() const;
  /// Appends word that this idle stream is over, so that the destination can forget it.
  void end(std::vector<Sending>& out);

  // For the parcels beyond the window, which may wait in the store (lane_sender_pages.cpp).

  /// Has `write` make a page of the next batches that can go. Returns the number of their messages,
  /// or 0 if there are too few.
  std::size_t page_out(const std::function<PagePtr(std::span<const protocol::BatchPtr>)>& write);
  /// The page that it will soon have to send from; null if there is none.
  [[nodiscard]] const PagePtr* page_due() const;
  /// Takes back the batches of that page. If `restore` gives null, the lane is lost up to there.
  void page_in(const Page& page,
               const std::function<protocol::BatchPtr(const PagedBatch&)>& restore, Instant now);

  /// One past the last kept message for which `test(batch, wanted)` may hold; 0 if there is none.
  template <class Test>
  [[nodiscard]] std::uint64_t end_of_last(Test test) const {
    for (const Kept& kept : std::views::reverse(kept_)) {
      if (!kept.parcel.batch || test(*kept.parcel.batch, kept.parcel.wanted)) return kept.end();
    }
    return 0;
  }
  /// The parcels that the destination has not accounted for.
  [[nodiscard]] auto parcels() const { return std::views::transform(kept_, &Kept::parcel); }
  /// Strips the kept parcels of their groups' claims, and returns copies of those that had any.
  std::vector<Parcel> withdraw_claims();
  /// Has its messages from sequence `from` on wait at the destination, until that has had those
  /// below `until` in the other lane's `stream`.
  void add_barrier(const wire::LaneBarrier& barrier);
  std::vector<wire::LaneBarrier>& barriers() { return barriers_; }

  [[nodiscard]] const Plan& plan() const { return plan_; }
  /// Of the kept parcels.
  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  /// The same, without those that have left the window.
  [[nodiscard]] std::size_t outstanding() const { return next_offset_ - window_start(); }
  [[nodiscard]] std::uint32_t stream() const { return stream_; }
  [[nodiscard]] std::uint64_t next_sequence() const { return next_sequence_; }
  [[nodiscard]] std::uint64_t consumed() const { return consumed_; }
  /// Nothing below it is kept.
  [[nodiscard]] std::uint64_t floor() const {
    return kept_.empty() ? next_sequence_ : kept_.front().sequence;
  }
  /// Nothing may be dropped from it.
  [[nodiscard]] bool keeps_all() const { return edge_lane_ && plan_.terms.durable; }
  /// The destination has accounted for every message.
  [[nodiscard]] bool idle() const { return consumed_ == next_sequence_; }

 private:
  struct Kept {
    Parcel parcel;
    std::uint64_t sequence;
    /// The bytes of all parcels before it.
    std::uint64_t offset;
    Memory::Charge charge;
    /// What it counts, wherever its batch is.
    std::uint32_t bytes;
    /// It is in the backlog of the site.
    bool counted;
    /// Of its last sending on the first route; 0 before that.
    std::uint64_t transmission = 0;
    Instant first_sent = never;
    /// Hashes of the paths that it is on.
    boost::container::small_vector<std::size_t, 2> paths{};

    [[nodiscard]] std::uint64_t end() const { return sequence + parcel.wanted.size(); }
    /// What the store holds of it.
    [[nodiscard]] std::size_t spilled() const {
      return parcel.batch || !counted ? 0 : bytes - std::min<std::size_t>(bytes, sizeof(Kept));
    }
  };

  /// The offset of the first parcel that takes room in the window. On an edge's link, one leaves it
  /// as it arrives, and elsewhere as it is consumed.
  [[nodiscard]] std::uint64_t window_start() const {
    const std::size_t first = edge_lane_ ? unreceived_ : 0;
    return first < kept_.size() ? kept_[first].offset : next_offset_;
  }
  /// Returns the bytes that leave the backlog of the site.
  std::size_t pop_front();
  void drop_expired(Instant now);
  void send_originals(std::vector<Sending>& out, Instant now);
  void send_copies(std::vector<Sending>& out, Instant now);
  /// Records that the parcel goes down that route's path. Returns false if it already has.
  bool put_on(Kept& kept, std::size_t route) const;
  Sending sending(const Kept* kept, std::size_t route);
  /// When the oldest message without a copy gets one for being overdue.
  [[nodiscard]] Instant hedge_at() const;
  [[nodiscard]] Duration ack_wait() const;
  [[nodiscard]] Duration poll_interval() const;
  /// Whether the oldest message on its way, which a later one has overtaken, is lost.
  bool hole_is_loss(Instant now);

  Incarnation destination_;
  std::uint32_t stream_;
  std::size_t full_window_;
  /// As Options::edge_lanes.
  bool edge_lane_;
  std::uint64_t hurried_until_ = 0;
  Backlog& site_;
  Memory& memory_;
  Counters& counters_;
  Plan plan_;
  std::size_t window_;
  std::size_t bytes_ = 0;
  std::uint64_t followed_ = 0;
  std::vector<wire::LaneBarrier> barriers_;

  std::deque<Kept> kept_;
  /// Indexes into `kept_`: the first that has not arrived, the first that is not on its way, and
  /// the first that may still need copies.
  std::size_t unreceived_ = 0;
  std::size_t unsent_ = 0;
  std::size_t uncopied_ = 0;
  std::uint64_t next_sequence_ = 0;
  std::uint64_t next_offset_ = 0;
  /// Nothing below this sequence goes to the store any more.
  std::uint64_t paged_until_ = 0;
  std::uint64_t consumed_ = 0;
  std::uint64_t transmissions_ = 0;
  /// The sequences and transmissions below these were for earlier incarnations of the destination.
  std::uint64_t inherited_sequences_ = 0;
  std::uint64_t inherited_transmissions_ = 0;
  bool answered_ = false;

  /// The transmission that was last found overtaken, and when.
  std::uint64_t hole_ = 0;
  Instant hole_seen_;

  Instant poll_at_ = never;
  std::size_t polls_unanswered_ = 0;
  /// An acknowledgement was lately overdue, so until then copies do not wait.
  Instant eager_until_;
  Instant warm_at_;
};

}  // namespace plait::qos
