// One query's results row by row, and after those of each chunk the rows that it left out.
#pragma once

#include "query_layer/runtime/dataflow.hpp"

namespace plait::query_layer {

class ResultReader {
 public:
  struct Row {
    ByteView json;
    Spot spot;
    /// Null for a reject.
    const Stamp* stamp;
    /// The sequence of the news that led to it.
    std::uint64_t sequence;

    [[nodiscard]] bool is_reject() const { return stamp == nullptr; }
  };

  /// Unless it is `with_rejects`, it passes those over.
  ResultReader(Dataflow& dataflow, QueryId id, bool with_rejects)
      : dataflow_(dataflow), id_(id), with_rejects_(with_rejects) {}

  /// Call when the query has changed.
  void refill();

  [[nodiscard]] bool empty() const { return !chunk_; }
  /// Valid until `pop`.
  [[nodiscard]] Row front() const;
  /// When the news that led to it arrived.
  [[nodiscard]] Instant since() const { return chunk_->arrived; }
  void pop();

  /// Appends the next rows as records on that topic, until a batch is full or `wanted` refuses one.
  template <class Test>
  std::size_t append_records(Bytes& records, std::string_view topic, const Test& wanted) {
    std::size_t count = 0;
    for (; !empty() && count < protocol::max_batch_messages &&
           records.size() < protocol::full_batch_size && wanted(front());
         ++count, pop()) {
      append_front(records, topic);
    }
    return count;
  }

  /// Every first result before this has been popped.
  [[nodiscard]] EventTime watermark() const { return watermark_; }
  /// True once, when the last row of a stretch of history has been popped.
  bool take_end() { return empty() && std::exchange(ended_, false); }

 private:
  [[nodiscard]] const Rows& rows() const { return std::get<Rows>(chunk_->content); }
  void append_front(Bytes& records, std::string_view topic) const;

  Dataflow& dataflow_;
  QueryId id_;
  bool with_rejects_;
  ChunkPtr chunk_;
  /// One past the last table stands for the rejects.
  std::size_t table_ = 0;
  std::size_t row_ = 0;
  EventTime watermark_ = dawn_of_time;
  bool ended_ = false;
};

}  // namespace plait::query_layer
