// SESSION. Each row claims the gap after its time, and claims of one key that overlap are merged. A
// correction that moves a session's bounds makes it another window.
#include <map>
#include <set>

#include "query_layer/operators/group.hpp"
#include "query_layer/operators/rejects.hpp"
#include "query_layer/operators/row_operator.hpp"

namespace plait::query_layer {
namespace {

class SessionWindows final : public RowOperator {
 public:
  SessionWindows(const Aggregate& plan, const Setup& setup, Partition partition)
      : RowOperator(setup, partition, {plan.timing}), plan_(plan) {
    if (setup.joined != dawn_of_time)
      forgotten_.add(dawn_of_time, least_time(setup.joined, plan.timing) - Micros(1));
  }

  [[nodiscard]] Progress progress() const override {
    Progress progress = input();
    progress.watermark = closed_;
    return progress;
  }
  [[nodiscard]] bool waiting() const override { return !due_.empty(); }
  [[nodiscard]] std::size_t bytes() const override { return bytes_; }

 private:
  struct Session {
    EventTime start;
    Group group;
  };
  /// By their ends.
  using Sessions = std::map<EventTime, Session>;
  /// The ends and the keys of sessions.
  using Ends = std::set<std::pair<EventTime, Bytes>>;

  void take_row(std::size_t /*side*/, TableRow& row, Table& out) override {
    const Stamp& stamp = row.stamp();
    close(stamp.floor, false, out);
    auto found = sessions_.find(stamp.key);
    const bool covered = found != sessions_.end() && covers(found->second, stamp.time);
    const bool late =
        stamp.time < closed_ && (stamp.time < horizon_of(stamp) || forgotten_.contains(stamp.time));
    if (covered ? late && found->second.upper_bound(stamp.time)->first <= horizon_of(stamp)
                : late || stamp.retracts())
      return reject_row(out, Reject::Cause::late, row);
    if (found == sessions_.end()) found = sessions_.try_emplace(Bytes(stamp.key)).first;
    auto& [key, sessions] = *found;
    if (stamp.retracts()) {
      retract(key, sessions, row, out);
      if (sessions.empty()) sessions_.erase(found);
      return;
    }
    const bool hold = stamp.revisable && !over_allowance();
    claim(key, sessions, stamp.time, [&](Group& group) { group.add(row, hold); }, out);
  }

  static bool covers(const Sessions& sessions, EventTime time) {
    const auto next = sessions.upper_bound(time);
    return next != sessions.end() && next->second.start <= time;
  }

  /// Merges the sessions that a row at that time touches, and has `add` put the row in.
  template <class Add>
  void claim(const Bytes& key, Sessions& sessions, EventTime time, const Add& add, Table& out) {
    EventTime end = time + plan_.size;
    std::optional<Session> joined;
    for (auto at = sessions.upper_bound(time);
         at != sessions.end() && at->second.start < time + plan_.size;) {
      end = std::max(end, at->first);
      Session session = remove(key, sessions, at++, out);
      if (joined) {
        joined->group.absorb(std::move(session.group));
      } else {
        joined = std::move(session);
      }
    }
    Session session = joined ? std::move(*joined) : Session{time, Group(plan_)};
    session.start = std::min(session.start, time);
    add(session.group);
    insert(key, sessions, end, std::move(session), due_);
  }

  /// Without the row its session may shrink or fall apart, so the other rows claim their gaps anew.
  void retract(const Bytes& key, Sessions& sessions, const TableRow& row, Table& out) {
    const auto at = sessions.upper_bound(row.stamp().time);
    const EventTime end = at->first;
    Session session = remove(key, sessions, at, out);
    if (!session.group.retract(row) || !session.group.holds_all()) {
      insert(key, sessions, end, std::move(session), due_);
      return reject_row(out, Reject::Cause::late, row);
    }
    for (Group::HeldRows rows = std::move(session.group).take_rows(); !rows.empty();) {
      claim(
          key, sessions, rows.begin()->first.first,
          [&](Group& group) { group.add(rows.extract(rows.begin())); }, out);
    }
  }

  void insert(const Bytes& key, Sessions& sessions, EventTime end, Session session, Ends& ends) {
    bytes_ += cost(key, session);
    ends.emplace(end, key);
    sessions.emplace(end, std::move(session));
  }

  /// Retracts the session if it has been given out.
  Session remove(const Bytes& key, Sessions& sessions, Sessions::iterator at, Table& out) {
    bytes_ -= cost(key, at->second);
    if (due_.erase({at->first, key}) == 0) {
      given_.erase({at->first, key});
      emit(key, *at, Change::retraction, out);
    }
    return std::move(sessions.extract(at).mapped());
  }

  static std::size_t cost(const Bytes& key, const Session& session) {
    return session.group.bytes() + (2 * (key.size() + entry_overhead));
  }

  void emit(ByteView key, Sessions::value_type& entry, Change change, Table& out) const {
    auto& [end, session] = entry;
    // A row that was lost up to one gap before the session would have been part of it.
    session.group.emit({session.start, end, missed(session.start - plan_.size, end - Micros(1))},
                       key, change, out);
  }

  void advance(Table& out) override { close(input().watermark, true, out); }

  /// Corrected sessions wait for `all`, so that a chunk gives each only once.
  void close(EventTime watermark, bool all, Table& out) {
    const EventTime until = std::max(closed_, least_time(watermark, plan_.timing));
    if (!all && until == closed_) return;
    auto next = all ? due_.begin() : due_.lower_bound({closed_ + Micros(1), {}});
    for (closed_ = until; next != due_.end() && next->first <= closed_;) {
      emit(next->second, *sessions_.at(next->second).find(next->first), Change::insertion, out);
      given_.insert(given_.end(), due_.extract(next++));
    }
  }

  bool forget_oldest(Micros age) override {
    if (given_.empty() || given_.begin()->first > closed_ - age) return false;
    const auto [end, key] = std::move(given_.extract(given_.begin()).value());
    const auto found = sessions_.find(key);
    const Session session = std::move(found->second.extract(end).mapped());
    bytes_ -= cost(key, session);
    forgotten_.extend(session.start - plan_.size, end - Micros(1));
    if (found->second.empty()) sessions_.erase(found);
    return true;
  }

  void save_sessions(const Ends& ends, CellWriter& out) const {
    out.count(ends.size());
    for (const auto& [end, key] : ends) {
      const Session& session = sessions_.at(key).at(end);
      out.text(key);
      out.time(end);
      out.time(session.start);
      session.group.save(out);
    }
  }

  void restore_sessions(Ends& ends, CellReader& in) {
    for (std::uint64_t left = in.count(); left > 0; --left) {
      const Bytes key(in.text());
      const EventTime end = in.time();
      Session session{in.time(), Group(plan_)};
      session.group.restore(in);
      insert(key, sessions_[key], end, std::move(session), ends);
    }
  }

  void save_state(CellWriter& out) const override {
    out.time(closed_);
    save_sessions(due_, out);
    save_sessions(given_, out);
    forgotten_.save(out);
  }

  void restore_state(CellReader& in) override {
    closed_ = in.time();
    restore_sessions(due_, in);
    if (in.format() == 1)
      return forgotten_.add(dawn_of_time, std::max(dawn_of_time, closed_ - Micros(1)));
    restore_sessions(given_, in);
    forgotten_.restore(in);
  }

  const Aggregate& plan_;
  ByKey<Sessions> sessions_;
  /// Those that have yet to be given out, and those that have been.
  Ends due_;
  Ends given_;
  EventTime closed_ = dawn_of_time;
  /// The times of rows that could touch a session that is no longer here.
  Spans forgotten_;
  std::size_t bytes_ = 0;
};

}  // namespace

OperatorPtr make_sessions(const Aggregate& aggregate, const Setup& setup, Partition partition) {
  return std::make_unique<SessionWindows>(aggregate, setup, partition);
}

}  // namespace plait::query_layer
