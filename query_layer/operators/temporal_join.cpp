// A temporal join. It joins each left row to one version of its key on the right: the one in force
// at the row's time, or the last to have been published before the row. By time, a row waits until
// the right side has passed it. By publication it waits only while the right side catches up. A
// version or a deletion that comes late corrects the rows that it concerns.
#include "query_layer/operators/join_operator.hpp"
#include "query_layer/operators/reference_table.hpp"
#include "query_layer/operators/rejects.hpp"
#include "query_layer/operators/timeline.hpp"

namespace plait::query_layer {
namespace {

class TemporalJoin final : public JoinOperator {
 public:
  TemporalJoin(const Join& plan, const Setup& setup, Partition partition)
      : JoinOperator(plan, setup, partition), bounded_(setup.sorting.has_value()) {}

  [[nodiscard]] Progress progress() const override {
    Progress progress = JoinOperator::progress();
    if (!timed()) progress.watermark = passed_;
    return progress;
  }
  [[nodiscard]] bool waiting() const override {
    return timed() && (unanswered_ > 0 || (crowded_ && !input(left).idle));
  }
  [[nodiscard]] std::size_t bytes() const override { return rows_.bytes() + table_.bytes(); }

 private:
  using Entry = Timeline::Entry;
  using Version = ReferenceTable::Version;

  /// With more versions of one key, it is worth finding out whether the left side is idle.
  static constexpr std::size_t many_versions = 64;
  /// A row that is published after a deletion, with a time no further before it, was merely late.
  /// The times of an older one are of another age than the deletion's.
  static constexpr Micros longest_delay = 1h;
  /// No row waits this long, so none still needs what was deleted before then.
  static constexpr Micros least_deletion_age = 1min;

  [[nodiscard]] bool timed() const { return plan().kind == Join::Kind::latest_by_time; }

  static EventTime time_of(WallTime moment) {
    return moment == WallTime::max() ? end_of_time : std::chrono::floor<Micros>(moment);
  }
  /// Rows before this need not wait for the right side.
  [[nodiscard]] EventTime answerable() const {
    if (timed()) return least(right);
    return impatient_ ? end_of_time : time_of(input(right).arrived_until);
  }

  void take_row(std::size_t side, TableRow& row, Table& out) override {
    const Stamp& stamp = row.stamp();
    if (side == right && stamp.keyless) return;
    if (stamp.retracts()) return side == left ? retract_row(row, out) : retract_version(row, out);
    HeldRow held = hold(row);
    if (held.moment == WallTime()) held.moment = newest_moment_ + 1ns;
    if (stamp.details == nullptr || !stamp.details->stored)
      newest_moment_ = std::max(newest_moment_, held.moment);
    const EventTime time = timed() ? stamp.time : time_of(held.moment);
    side == left ? add_row(row, time, std::move(held), out)
                 : add_version(row, time, std::move(held), out);
  }

  void add_row(const TableRow& row, EventTime time, HeldRow held, Table& out) {
    const Stamp& stamp = row.stamp();
    if ((timed() && time < horizon_of(stamp, left)) || is_pruned(stamp.key, time))
      return reject_row(out, Reject::Cause::late, row);
    crowded_ = false;
    Entry& entry = rows_.add(time, {Bytes(stamp.key), std::move(held)})->second;
    entry.answered = time < answerable() && (timed() || unanswered_ == 0);
    if (entry.answered) return answer(time, entry, timed() ? Stamp{.time = time} : stamp, out);
    ++unanswered_;
    answered_until_ = std::min(answered_until_, time);
  }

  void retract_row(const TableRow& row, Table& out) {
    const std::optional<Timeline::Place> place =
        rows_.find(row, timed() ? std::optional(row.stamp().time) : std::nullopt);
    if (!place) return reject_row(out, Reject::Cause::late, row);
    const auto& [time, entry] = **place;
    note_retraction(row.stamp(), entry.row);
    if (entry.answered) {
      answer(time, entry, {.time = time, .change = Change::retraction}, out);
    } else {
      --unanswered_;
    }
    rows_.erase(*place);
  }

  bool is_pruned(ByteView key, EventTime time) {
    const ReferenceTable::Versions* versions = table_.find(key);
    return versions != nullptr && versions->pruned && time < versions->begin()->first;
  }

  void add_version(const TableRow& row, EventTime time, HeldRow held, Table& out) {
    const ByteView key = row.stamp().key;
    const Details details = row.stamp().details != nullptr ? *row.stamp().details
                                                           : Details{.losses = input(right).losses};
    ReferenceTable::Versions* versions = table_.find(key);
    if (details.stored && versions != nullptr) {
      // The retained messages are read again after a loss, to show which versions still hold.
      if (Version& newest = versions->rbegin()->second;
          newest.row.cells == held.cells && !table_.deletion_of(newest)) {
        newest.losses = details.losses;
        return;
      }
    }
    crowded_ = crowded_ || (versions != nullptr && versions->size() >= many_versions);
    const bool pruned = is_pruned(key, time);
    const EventTime until = last_in_force(key, time);
    if (!details.stored && (pruned || concerns_forgotten(time, until)))
      reject_row(out, Reject::Cause::late, row);
    if (pruned) return;
    const WallTime published = timed() ? WallTime() : held.moment;
    revise(key, time, until, published, out, [&] {
      table_.add(key, time,
                 {std::move(held), details.retained_on, details.losses, details.past_unknown,
                  details.lifetime});
    });
  }

  void retract_version(const TableRow& row, Table& out) {
    const Stamp& stamp = row.stamp();
    ReferenceTable::Versions* versions = table_.find(stamp.key);
    if (versions == nullptr) return;
    const auto [first, end] =
        timed() ? versions->equal_range(stamp.time) : std::pair(versions->begin(), versions->end());
    const auto at = find_retracted(
        first, end, row, [](const auto& each) -> const HeldRow& { return each.second.row; });
    if (at == end) return reject_row(out, Reject::Cause::late, row);
    note_retraction(stamp, at->second.row);
    const EventTime until = last_in_force(stamp.key, at->first);
    if (concerns_forgotten(at->first, until)) reject_row(out, Reject::Cause::late, row);
    revise(stamp.key, at->first, until, {}, out, [&] { table_.erase(stamp.key, at); });
  }

  void take_deletion(std::size_t side, TableRow& row, Table& out) override {
    const Stamp& stamp = row.stamp();
    if (side != right) return;
    const std::vector<Bytes> keys = table_.keys_on(stamp.details->retained_on);
    const auto correct = [&](Change change) {
      for (const Bytes& key : keys)
        answer_again(key, timed() ? dawn_of_time : time_of(stamp.moment), end_of_time, stamp.moment,
                     change, out);
    };
    correct(Change::retraction);
    table_.add_deletion(stamp.details->retained_on, stamp.moment);
    correct(Change::insertion);
  }

  /// The last time of a row that a version of that time could be joined to.
  EventTime last_in_force(ByteView key, EventTime time) {
    const ReferenceTable::Versions* versions = table_.find(key);
    if (versions == nullptr || versions->rbegin()->first <= time) return end_of_time;
    return versions->upper_bound(time)->first - Micros(timed() ? 1 : 0);
  }

  [[nodiscard]] bool concerns_forgotten(EventTime from, EventTime to) const {
    return forgotten_.overlaps(from + Micros(timed() ? 0 : 1), to);
  }

  /// Corrects the key's answered rows of those times, as far as they were published from
  /// `published` on, for a change to the table.
  template <class Update>
  void revise(ByteView key, EventTime from, EventTime to, WallTime published, Table& out,
              const Update& update) {
    answer_again(key, from, to, published, Change::retraction, out);
    update();
    answer_again(key, from, to, published, Change::insertion, out);
  }

  void answer_again(ByteView key, EventTime from, EventTime to, WallTime published, Change change,
                    Table& out) {
    rows_.for_each(key, from, std::min(to, newest_answer_),
                   [&](EventTime time, const Entry& entry) {
                     if (entry.answered && entry.row.moment >= published)
                       answer(time, entry, {.time = time, .change = change}, out);
                   });
  }

  [[nodiscard]] const Version* in_force(const ReferenceTable::Versions& versions, EventTime time,
                                        WallTime moment) const {
    for (auto at = versions.upper_bound(time); at != versions.begin();) {
      if ((--at)->second.row.moment <= moment || timed()) return &at->second;
    }
    return nullptr;
  }

  [[nodiscard]] bool is_deleted(const Version& version, EventTime time, WallTime moment) const {
    const std::optional<WallTime> deletion = table_.deletion_of(version);
    return deletion && moment > *deletion &&
           (!timed() || time >= time_of(*deletion) || time < time_of(*deletion) - longest_delay);
  }

  void answer(EventTime time, const Entry& entry, Stamp stamp, Table& out) {
    newest_answer_ = std::max(newest_answer_, time);
    const ReferenceTable::Versions* versions = table_.find(entry.key);
    const Version* version =
        versions != nullptr ? in_force(*versions, time, entry.row.moment) : nullptr;
    const bool unknown =
        version == nullptr && versions != nullptr && versions->begin()->second.past_unknown;
    // An inner join has no result to mark.
    if (unknown && !plan().outer && !stamp.retracts()) ++out.tally().lost;
    stamp.id = entry.row.id;
    stamp.key = entry.key;
    stamp.moment = timed() ? WallTime() : entry.row.moment;
    stamp.incomplete = unknown || (version != nullptr ? version->losses : 0) < input(right).losses;
    stamp.revisable = true;
    load(left, entry.row);
    if (version != nullptr && !is_deleted(*version, time, entry.row.moment)) {
      load(right, version->row);
      if (condition_holds()) return emit(stamp, out);
    }
    emit_alone(stamp, out);
  }

  void advance(Table& out) override {
    update_times();
    // Rows that wait for logs give way to the limit, and are corrected instead.
    impatient_ = !timed() && !bounded_ && input(right).arrived_until != WallTime::max() &&
                 (impatient_ || over_allowance());
    const EventTime until = answerable();
    for (auto at = rows_.entries().lower_bound(answered_until_);
         unanswered_ > 0 && at->first < until; ++at) {
      if (std::exchange(at->second.answered, true)) continue;
      --unanswered_;
      answer(at->first, at->second, {.time = at->first}, out);
    }
    answered_until_ = until;
    if (unanswered_ == 0) {
      passed_ = input(left).watermark;
      to_pass_ = {dawn_of_time, passed_};
    } else if (to_pass_.first < until) {
      passed_ = std::exchange(to_pass_, {time_of(newest_moment_), input(left).watermark}).second;
    }
  }

  bool forget_oldest(Micros age) override {
    const EventTime present = timed() ? end_of_time : time_of(newest_moment_) + Micros(1);
    const EventTime answered = std::min(answered_until_, present);
    const EventTime to_come = timed() ? least(left) : time_of(input(left).arrived_until);
    const std::optional<EventTime> change = table_.oldest_change();
    const bool prunes = change && *change + age < std::min(answered, to_come);
    const auto oldest = rows_.entries().begin();
    if (oldest != rows_.entries().end() && oldest->first + age < answered &&
        (!prunes || oldest->first <= change)) {
      forgotten_.extend(oldest->first, oldest->first);
      rows_.erase(oldest);
    } else if (prunes) {
      table_.prune_oldest();
    } else {
      return !bounded_ && age < eternity &&
             table_.forget_deletion(newest_moment_ - std::max(age, least_deletion_age));
    }
    return true;
  }

  void save_state(CellWriter& out) const override {
    rows_.save(out);
    table_.save(out);
    save_times(out);
    forgotten_.save(out);
    for (const EventTime time :
         {answered_until_, newest_answer_, passed_, to_pass_.first, to_pass_.second})
      out.time(time);
    out.moment(newest_moment_);
    out.flag(impatient_);
  }

  void restore_state(CellReader& in) override {
    rows_.restore(in);
    table_.restore(in);
    restore_times(in);
    unanswered_ = std::ranges::count_if(rows_.entries(),
                                        [](const auto& each) { return !each.second.answered; });
    if (in.format() == 1) {
      passed_ = to_pass_.second = input(left).watermark;
      if (least(right) != dawn_of_time && timed())
        forgotten_.add(dawn_of_time, least(right) - Micros(1));
      return;
    }
    forgotten_.restore(in);
    for (EventTime* time :
         {&answered_until_, &newest_answer_, &passed_, &to_pass_.first, &to_pass_.second})
      *time = in.time();
    newest_moment_ = in.moment();
    impatient_ = in.flag();
  }

  bool bounded_;
  /// The left rows. Without event time, the times here and in the table are those of publication.
  Timeline rows_;
  ReferenceTable table_;
  std::size_t unanswered_ = 0;
  /// No row before this waits.
  EventTime answered_until_ = dawn_of_time;
  EventTime newest_answer_ = dawn_of_time;
  /// The times of the left rows that are no longer here.
  Spans forgotten_;
  WallTime newest_moment_;
  /// Without event time: the left watermark that no waiting row is behind, and the next, with the
  /// time of the last row before it.
  EventTime passed_ = dawn_of_time;
  std::pair<EventTime, EventTime> to_pass_{dawn_of_time, dawn_of_time};
  bool impatient_ = false;
  bool crowded_ = false;
};

}  // namespace

OperatorPtr make_temporal_join(const Join& join, const Setup& setup, Partition partition) {
  return std::make_unique<TemporalJoin>(join, setup, partition);
}

}  // namespace plait::query_layer
