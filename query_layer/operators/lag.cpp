// LAG. Each key has its rows in order. Those at the end wait for the watermark, if they have a
// time. Those before have been answered, and a row that comes among them corrects the next few. The
// oldest are frozen: only their last few are kept, for later rows to look back to.
#include <deque>
#include <unordered_map>

#include <boost/circular_buffer.hpp>

#include "query_layer/operators/rejects.hpp"
#include "query_layer/operators/row_operator.hpp"
#include "query_layer/operators/timeline.hpp"

namespace plait::query_layer {
namespace {

Datum cell_of(const HeldRow& row, Column column) {
  CellReader cells(row.cells);
  for (; column > 0 && !cells.empty(); --column) cells.cell();
  return cells.empty() ? Datum() : cells.cell();
}

class LagOperator final : public RowOperator {
 public:
  LagOperator(const Lag& plan, const Setup& setup, Partition partition)
      : RowOperator(setup, partition, {plan.timing.value_or(Timing{})}),
        plan_(plan),
        depth_(std::ranges::max(plan.calls, {}, &Lag::Call::distance).distance),
        bounded_(setup.sorting.has_value()) {}

  [[nodiscard]] Progress progress() const override {
    Progress progress = input();
    progress.watermark = passed();
    return progress;
  }
  [[nodiscard]] bool waiting() const override { return !due_.empty(); }
  [[nodiscard]] std::size_t bytes() const override {
    return bytes_ + ((due_.size() + answers_.size()) * entry_overhead / 2);
  }

 private:
  struct Item {
    EventTime time;
    /// The watermark that it waits for, and then that at which it was answered.
    EventTime turn;
    HeldRow row;
  };
  /// It allocates only what it needs, and the memory limit comes long before its capacity.
  using Items = boost::circular_buffer_space_optimized<Item>;
  struct History {
    Items items{Items::capacity_type(UINT32_MAX)};
    /// How many of them, from the front.
    std::size_t frozen = 0;
    std::size_t answered = 0;
  };
  using Histories = std::unordered_map<Bytes, History, KeyHash, std::equal_to<>>;
  using Keyed = Histories::value_type;

  /// A frozen row that is larger keeps only what LAG reads.
  static constexpr std::size_t small_row = 128;

  [[nodiscard]] EventTime passed() const {
    return least_time(input().watermark, plan_.timing.value_or(Timing{}));
  }

  void take_row(std::size_t /*side*/, TableRow& row, Table& out) override {
    const Stamp& stamp = row.stamp();
    if (plan_.timing && stamp.time < horizon_of(stamp))
      return reject_row(out, Reject::Cause::late, row);
    Keyed& keyed = history_of(stamp.key);
    if (stamp.retracts()) return retract(keyed, row, out);
    History& history = keyed.second;
    // A row from a clock that is ahead waits no longer than others that came with it.
    const bool live = !bounded_ && stamp.moment != WallTime();
    Item item{stamp.time,
              live ? std::min(stamp.time, std::chrono::floor<Micros>(stamp.moment)) : stamp.time,
              hold(row)};
    // Without a time, a row's moment is its place, which a revision keeps.
    if (!plan_.timing && item.row.moment == stamp.moment)
      item.row.moment =
          (history.items.empty() ? WallTime() : history.items.back().row.moment) + 1ns;
    const std::size_t index = place_of(history, item);
    if (index < history.frozen) return reject_row(out, Reject::Cause::late, row);
    if (plan_.timing && index >= history.answered) {
      due_.emplace_hint(due_.end(), item.turn, &keyed);
      return insert(history, index, std::move(item));
    }
    emit_following(keyed, index, Change::retraction, out);
    insert(history, index, std::move(item));
    emit(keyed, index, plan_.timing ? Stamp{.time = stamp.time} : stamp, out);
    note_answer(keyed, index);
    emit_following(keyed, index + 1, Change::insertion, out);
  }

  void retract(Keyed& keyed, const TableRow& row, Table& out) {
    History& history = keyed.second;
    auto range = std::ranges::subrange(at(history, history.frozen), history.items.end());
    if (plan_.timing) range = std::ranges::equal_range(range, row.stamp().time, {}, &Item::time);
    const auto found = find_retracted(range.begin(), range.end(), row,
                                      [](const Item& item) -> const HeldRow& { return item.row; });
    if (found == range.end()) return reject_row(out, Reject::Cause::late, row);
    note_retraction(row.stamp(), found->row);
    const auto index = static_cast<std::size_t>(found - history.items.begin());
    const bool answered = index < history.answered;
    if (answered) emit(keyed, index, {.time = found->time, .change = Change::retraction}, out);
    emit_following(keyed, index + 1, Change::retraction, out);
    bytes_ -= found->row.bytes();
    history.items.erase(found);
    if (answered) --history.answered;
    emit_following(keyed, index, Change::insertion, out);
    // The row may have been all that the next one waited for.
    if (!answered && index < history.items.size()) due_.emplace(history.items[index].turn, &keyed);
  }

  static Items::iterator at(History& history, std::size_t index) {
    return history.items.begin() + static_cast<std::ptrdiff_t>(index);
  }

  [[nodiscard]] std::size_t place_of(const History& history, const Item& item) const {
    const auto precedes = [&](const Item& a, const Item& b) {
      if (!plan_.timing) return a.row.moment < b.row.moment;
      if (a.time != b.time || !plan_.order) return a.time < b.time;
      return order_of(cell_of(a.row, *plan_.order), cell_of(b.row, *plan_.order)) < 0;
    };
    const auto& items = history.items;
    if (items.empty() || !precedes(item, items.back())) return items.size();
    return std::ranges::upper_bound(items, item, precedes) - items.begin();
  }

  void insert(History& history, std::size_t index, Item item) {
    bytes_ += item.row.bytes();
    if (index == history.items.size()) return history.items.push_back(std::move(item));
    history.items.insert(at(history, index), std::move(item));
  }

  void note_answer(Keyed& keyed, std::size_t index) {
    History& history = keyed.second;
    Item& item = history.items[index];
    ++history.answered;
    // The watermark moves only at the end of a chunk.
    item.turn = plan_.timing ? passed() : std::max(passed(), item.time);
    if (!plan_.timing && !item.row.revisable && index == history.frozen)
      return freeze_next(history);
    answers_.emplace_back(item.turn, &keyed);
  }

  void advance(Table& out) override {
    for (const EventTime until = passed(); !due_.empty() && due_.begin()->first < until;
         due_.erase(due_.begin())) {
      Keyed& keyed = *due_.begin()->second;
      const History& history = keyed.second;
      // Only as far as this entry's turn, so that the rows of all keys leave in order.
      while (history.answered < history.items.size() &&
             history.items[history.answered].turn <= due_.begin()->first) {
        emit(keyed, history.answered, {.time = history.items[history.answered].time}, out);
        note_answer(keyed, history.answered);
      }
    }
  }

  /// The answered rows from `index` on that look back to what lies before it.
  void emit_following(const Keyed& keyed, std::size_t index, Change change, Table& out) {
    for (std::size_t next = index; next < std::min(index + depth_, keyed.second.answered); ++next)
      emit(keyed, next, {.time = keyed.second.items[next].time, .change = change}, out);
  }

  void emit(const Keyed& keyed, std::size_t index, Stamp stamp, Table& out) {
    const auto& items = keyed.second.items;
    const HeldRow& row = items[index].row;
    row.unpack(columns_);
    columns_.resize(out.width() - plan_.calls.size());
    stamp.incomplete =
        row.incomplete ||
        (plan_.timing &&
         damaged(index < depth_ ? dawn_of_time : items[index - depth_].time, stamp.time));
    for (std::size_t call = 0; call < plan_.calls.size(); ++call) {
      const auto [argument, distance, fallback] = plan_.calls[call];
      const HeldRow* earlier = distance <= index ? &items[index - distance].row : nullptr;
      out.set(call, earlier != nullptr ? cell_of(*earlier, argument) : columns_[fallback]);
      stamp.incomplete = stamp.incomplete || (earlier != nullptr && earlier->incomplete);
    }
    for (std::size_t column = 0; column < columns_.size(); ++column)
      out.set(plan_.calls.size() + column, columns_[column]);
    stamp.id = row.id;
    stamp.key = keyed.first;
    stamp.revisable = plan_.timing || row.revisable;
    out.finish_row(stamp);
  }

  bool forget_oldest(Micros age) override {
    if (answers_.empty() || (age > Micros(0) && answers_.front().first + age > passed()))
      return false;
    History& history = answers_.front().second->second;
    while (history.frozen < history.answered &&
           history.items[history.frozen].turn <= answers_.front().first)
      freeze_next(history);
    answers_.pop_front();
    return true;
  }

  void freeze_next(History& history) {
    if (HeldRow& row = history.items[history.frozen].row; row.cells.size() > small_row) {
      bytes_ -= row.bytes();
      row.unpack(columns_);
      row.cells = cells_for_lookback(columns_);
      bytes_ += row.bytes();
    }
    if (++history.frozen <= depth_) return;
    bytes_ -= history.items.front().row.bytes();
    history.items.pop_front();
    --history.frozen;
    --history.answered;
  }

  [[nodiscard]] Bytes cells_for_lookback(std::span<const Datum> columns) const {
    Bytes cells;
    for (Column column = 0; column < columns.size(); ++column) {
      const bool read = column == plan_.order ||
                        std::ranges::count(plan_.calls, column, &Lag::Call::argument) > 0;
      append_cell(cells, read ? columns[column] : Datum());
    }
    return cells;
  }

  Keyed& history_of(ByteView key) {
    if (const auto found = histories_.find(key); found != histories_.end()) return *found;
    bytes_ += key.size() + entry_overhead;
    return *histories_.try_emplace(Bytes(key)).first;
  }

  template <class Queue>
  static void save_queue(const Queue& queue, CellWriter& out) {
    out.count(queue.size());
    for (const auto& [time, keyed] : queue) {
      out.time(time);
      out.text(keyed->first);
    }
  }

  template <class Queue>
  void restore_queue(Queue& queue, CellReader& in) {
    for (std::uint64_t left = in.count(); left > 0; --left)
      queue.insert(queue.end(), {in.time(), &history_of(in.text())});
  }

  void save_state(CellWriter& out) const override {
    out.count(histories_.size());
    for (const auto& [key, history] : histories_) {
      out.text(key);
      for (const std::size_t count : {history.frozen, history.answered, history.items.size()})
        out.count(count);
      for (const Item& item : history.items) {
        out.time(item.time);
        out.time(item.turn);
        item.row.save(out);
      }
    }
    save_queue(due_, out);
    save_queue(answers_, out);
  }

  void restore_state(CellReader& in) override {
    if (in.format() == 1) return restore_format_1(in);
    for (std::uint64_t keys = in.count(); keys > 0; --keys) {
      History& history = history_of(in.text()).second;
      history.frozen = in.count();
      history.answered = in.count();
      for (std::uint64_t left = in.count(); left > 0; --left)
        insert(history, history.items.size(), {in.time(), in.time(), HeldRow::restore(in)});
    }
    restore_queue(due_, in);
    restore_queue(answers_, in);
  }

  /// It has the waiting rows, and then each key's last times with the arguments of the calls.
  void restore_format_1(CellReader& in) {
    Timeline waiting;
    waiting.restore(in);
    for (std::uint64_t keys = in.count(); keys > 0; --keys) {
      History& history = history_of(in.text()).second;
      history.frozen = history.answered = in.count();
      while (history.items.size() < history.frozen) {
        CellReader arguments(in.text());
        const EventTime time = arguments.time();
        columns_.assign(std::ranges::max(plan_.calls, {}, &Lag::Call::argument).argument + 1, {});
        for (const Lag::Call& call : plan_.calls) columns_[call.argument] = arguments.cell();
        insert(history, history.items.size(), {time, time, {cells_for_lookback(columns_)}});
      }
    }
    for (auto& [time, entry] : waiting.entries()) {
      Keyed& keyed = history_of(entry.key);
      due_.emplace(time, &keyed);
      insert(keyed.second, keyed.second.items.size(), {time, time, std::move(entry.row)});
    }
  }

  const Lag& plan_;
  std::size_t depth_;
  bool bounded_;
  Histories histories_;
  /// The keys of the rows that wait, and of those that are answered and not frozen, by their turns.
  std::multimap<EventTime, Keyed*> due_;
  std::deque<std::pair<EventTime, Keyed*>> answers_;
  std::size_t bytes_ = 0;
  std::vector<Datum> columns_;
};

}  // namespace

OperatorPtr make_lag(const Lag& lag, const Setup& setup, Partition partition) {
  return std::make_unique<LagOperator>(lag, setup, partition);
}

}  // namespace plait::query_layer
