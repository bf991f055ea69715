// A dataflow with its workers played by the test: tasks end in a random order, and claim to have
// taken random times, so that batches are sliced in ever new ways.
#pragma once

#include <doctest/doctest.h>

#include "final_rows.hpp"
#include "protocol/base/random.hpp"
#include "query_layer/runtime/result_reader.hpp"
#include "sql_reference.hpp"

namespace plait::query_layer {

using testing::JsonLines;

inline constexpr WallTime test_wall{std::chrono::sys_days(std::chrono::year(2026) / 1 / 1)};

class MemoryFile final : public SpillFile {
 public:
  void append(ByteView bytes) override { content_ += bytes; }
  void read(std::uint64_t offset, std::size_t size, Bytes& out) override {
    out.append(content_, offset, size);
  }

 private:
  Bytes content_;
};

inline std::unique_ptr<SpillFile> open_memory_file() {
  return std::make_unique<MemoryFile>();
}

class Rig {
 public:
  explicit Rig(const RuntimeOptions& options = {}, std::uint64_t seed = 1)
      : dataflow(options), random_(seed) {}

  QueryId add(std::string_view sql, TimeOptions time = {0s, 1s}, std::string_view owner = {}) {
    const QueryId id =
        dataflow.add(plan_query(sql), {time, std::string(owner), exact, since, bounded}, test_wall);
    for (const FeedId feed : dataflow.feeds_of(id)) feeds_.insert(feed);
    return id;
  }
  void remove(QueryId id) {
    for (const FeedId feed : dataflow.remove(id)) feeds_.erase(feed);
  }

  /// To the feeds of that pattern, or to all.
  void push(const News& news, std::string_view pattern = {}) {
    for (const FeedId feed : feeds_) {
      if (pattern.empty() || dataflow.scan_of(feed).pattern == pattern)
        dataflow.push(feed, news, now);
    }
  }
  void publish(std::string_view topic, std::span<const std::string> payloads,
               std::uint64_t origin = 1) {
    Bytes records;
    for (const std::string& payload : payloads)
      protocol::append_record(records, {.topic = topic, .payload = payload});
    push(batch_of(records, payloads.size(), origin), topic);
  }
  /// As a message that is retained on `topic`, to the feeds of `pattern`.
  void retain(std::string_view pattern, std::string_view topic, std::string_view payload,
              bool stored = false, ByteView properties = {}) {
    Bytes record;
    protocol::append_record(
        record, {.topic = topic, .payload = payload, .properties = properties, .retain = true});
    Messages messages = batch_of(record, 1, 1);
    messages.retained = stored;
    push(messages, pattern);
    work();
  }
  void send(std::string_view topic, const JsonLines& payloads, std::uint64_t origin = 1) {
    publish(topic, payloads, origin);
    work();
  }
  /// In ticks of a tenth of a second, for the feeds that want them.
  void pass(Duration time, Tick tick = {100ms}) {
    for (const Instant end = now + time; now < end; work()) {
      now += tick.length;
      dataflow.review();
      for (const FeedId feed : feeds_) {
        if (dataflow.wants_ticks(feed)) dataflow.push(feed, tick, now);
      }
    }
  }

  /// Until nothing is left, or `tasks` have ended.
  void work(std::size_t tasks = SIZE_MAX) {
    for (; tasks > 0; --tasks) {
      while (TaskPtr task = dataflow.poll_task(now)) out_.push_back(std::move(task));
      if (out_.empty()) return;
      std::swap(out_[random_.below(out_.size())], out_.back());
      out_.back()->run();
      dataflow.finish(std::move(out_.back()), random_.chance(0.3) ? 5ms : 10us, now);
      out_.pop_back();
      for (const QueryId id : dataflow.take_changed()) collect(id);
    }
  }

  Blocks save(QueryId id) {
    dataflow.begin_snapshot(id);
    work();
    return dataflow.take_snapshot(id).value().state;
  }

  /// Since the last call.
  JsonLines take(QueryId id) {
    collect(id);
    return std::exchange(results_[id], {});
  }
  /// The JSON of its rejects since the last call.
  JsonLines take_rejects(QueryId id) { return std::exchange(rejects_[id], {}); }
  [[nodiscard]] Tally tally(QueryId id) const { return dataflow.figures(id).tally; }
  [[nodiscard]] std::size_t feeds() const { return feeds_.size(); }

  Dataflow dataflow;
  Instant now{1h};
  /// For the queries that are added from now on.
  bool exact = false;
  bool bounded = false;
  std::optional<WallTime> since;
  /// The brokers' clock, which each batch moves on a little.
  WallTime wall = test_wall;
  /// How many messages there have been.
  std::uint64_t offset = 0;
  std::map<QueryId, testing::FinalRows> finals;
  /// The results of these queries are published on those topics.
  std::map<QueryId, std::string> into;
  /// Its results are not taken.
  QueryId stuck{};

 private:
  Messages batch_of(ByteView records, std::size_t count, std::uint64_t origin,
                    std::uint64_t sequence = 0) {
    const protocol::Selection all(protocol::run_between(0, count));
    const wire::Provenance provenance({}, sequence + offset, {}, {}, offset,
                                      wall.time_since_epoch().count());
    offset += count;
    wall += 2us;
    return {
        {BrokerId{origin}}, std::make_shared<const protocol::Batch>(provenance, all, records), all};
  }

  void collect(QueryId id) {
    if (id == stuck) return;
    ResultReader reader(dataflow, id, true);
    for (reader.refill(); !reader.empty();) {
      const bool rejects = reader.front().is_reject();
      Bytes records;
      const std::size_t count = reader.append_records(
          records, "out", [&](const ResultReader::Row& row) { return row.is_reject() == rejects; });
      const Messages messages = batch_of(records, count, 9, protocol::first_result);
      for (std::size_t index = 0; index < count; ++index) {
        const protocol::MessageView message = messages.batch->message(index);
        (rejects ? rejects_ : results_)[id].emplace_back(message.payload);
        const std::optional<protocol::Attribute> replaces =
            protocol::AttributeReader(message.attributes).next();
        if (!rejects)
          finals[id].add(message.payload, replaces
                                              ? std::optional(std::get<ByteView>(replaces->value))
                                              : std::nullopt);
      }
      if (!rejects && into.contains(id)) push(messages, into.at(id));
    }
  }

  protocol::Random random_;
  std::set<FeedId> feeds_;
  std::vector<TaskPtr> out_;
  std::map<QueryId, JsonLines> results_;
  std::map<QueryId, JsonLines> rejects_;
};

/// Events at these seconds.
inline JsonLines events_at(std::initializer_list<double> times) {
  JsonLines events;
  for (const double time : times) events.push_back(fmt::format(R"({{"ts":{},"k":1}})", time));
  return events;
}

}  // namespace plait::query_layer

template <>
struct doctest::StringMaker<std::vector<std::string>> {
  static String convert(const std::vector<std::string>& lines) {
    std::string text;
    for (const std::string& line : lines) text += '\n' + line;
    return text.c_str();
  }
};
