// What has arrived for one subscription and waits for the application, in order.
//
// Flow control is by credit: an inbox holds the Receipt of each frame until the application has
// finished it, so the broker sends no faster than that. If the inbox releases them early, what it
// has is a backlog that the broker does not know of. At the backlog's limit, durable messages wait
// in their logs, and the inbox holds credit again. Only when the application has taken nothing for
// nearly as long as the broker would wait do new messages turn into a counted gap.
//
// The inbox of a group's member keeps each Receipt until its messages are handed over, because a
// broker can give to another member only what was not consumed. Jobs never become a backlog: those
// that the application is slow to take go back to their queue.
#pragma once

#include <deque>
#include <variant>

#include "client/session.hpp"

namespace plait::client {

inline constexpr std::size_t max_backlog = 16 * MiB;
inline constexpr std::size_t max_total_backlog = 64 * MiB;
/// With this many gaps and budget notices waiting, gaps merge and notices are left out.
inline constexpr std::size_t max_waiting_notices = 4096;

class Inbox {
 public:
  /// Stands for jobs that went back. When the application gets here, it is ready for others.
  struct Returned {};

  struct Item {
    std::variant<MessageCursor, Gap, BudgetNotice, Returned> content;
    /// The bytes of memory that it accounts for. Zero for jobs, a gap or a notice.
    std::size_t weight = 0;
    Receipt receipt = Receipt::none;
    Instant arrived{};

    /// The messages that are left, or null. Timely ones that have waited too long become a gap.
    MessageCursor* fresh_messages();
    [[nodiscard]] bool has_jobs() const;
  };

  /// `total_backlog` is shared by the inboxes of a client.
  Inbox(Session& session, std::size_t& total_backlog, bool in_group, bool latest = false)
      : session_(session), total_backlog_(total_backlog), in_group_(in_group), latest_(latest) {}

  [[nodiscard]] bool in_group() const { return in_group_; }
  [[nodiscard]] bool latest() const { return latest_; }
  /// The first message that waits here and that the broker could still give to somebody else.
  [[nodiscard]] std::optional<Position> first_unread() const;

  /// Each says whether there is now one more item.
  bool push(Delivered delivered, Instant now);
  bool push(Gap gap);
  bool push(BudgetNotice notice);

  [[nodiscard]] bool empty() const { return items_.empty(); }
  [[nodiscard]] std::size_t size() const { return items_.size(); }
  Item& front() { return items_.front(); }
  Item pop();
  /// If it is `latest` and behind, leaves only each topic's newest message. Items may become empty.
  void thin_out();
  /// The application is through with a popped item of this weight.
  void finish(std::size_t weight, Instant now);

  /// Since when it has held the broker back without finishing anything, or never.
  [[nodiscard]] Instant holding_since() const { return held_.empty() ? never : progress_at_; }
  /// Returns the credit for all that it holds, which becomes backlog.
  void release_credit();
  /// The same as far as the backlog has room, also for the frames that come until the application
  /// next finishes an item.
  void stall(Instant now);
  /// The application has taken a message.
  void handle_progress(Instant now) { active_at_ = now; }

  /// When the jobs that wait here are to go back, or never if there are none.
  [[nodiscard]] Instant return_jobs_at() const;
  void return_jobs();
  /// Discards the jobs of sessions that are over. Says whether there were any.
  bool drop_lost_jobs();
  /// The application wants another message, so the broker is asked for a job unless one is here.
  void await_jobs(SubscriptionId member) {
    if (job_items_ == 0) session_.demand(member);
  }
  void settle(const Message& job, const Settlement& settlement) {
    session_.settle(job, settlement);
  }

  /// Discards everything. Nothing but destruction may follow.
  void clear();

 private:
  struct Held {
    Receipt receipt;
    std::size_t weight;
  };

  [[nodiscard]] bool full() const {
    return backlog_ >= max_backlog || (backlog_ > 0 && total_backlog_ >= max_total_backlog);
  }
  /// Nobody should wait for the application any longer.
  [[nodiscard]] bool abandoned(Instant now) const {
    return now >= active_at_ + session_.stuck_after() * 9 / 10;
  }
  void keep_newest();
  /// Frees what a `latest` inbox that nobody pulls would skip.
  void compact();
  /// Accounts for an item that is taken out.
  void note_removal(const Item& item);
  void release_oldest();
  void set_backlog(std::size_t backlog);

  Session& session_;
  std::size_t& total_backlog_;
  bool in_group_;
  bool latest_;
  /// Messages have come since it was last thinned out.
  bool grown_ = false;
  std::deque<Item> items_;
  std::size_t notices_ = 0;
  std::size_t job_items_ = 0;
  std::deque<Held> held_;
  /// The weights of all unfinished items, of those in `held_`, and of those already credited.
  std::size_t weight_ = 0;
  std::size_t held_weight_ = 0;
  std::size_t backlog_ = 0;
  /// Twice the backlog that the last compaction left.
  std::size_t compacted_ = 0;
  Instant progress_at_;
  /// When the application last took a message, or had none to take.
  Instant active_at_;
  bool stalled_ = false;
  SubscriptionId paused_{};
};

}  // namespace plait::client
