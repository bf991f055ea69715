// The end of a plan: it turns insertions and retractions into results with revisions. A retraction
// and an insertion of one id become one result that replaces the last, or none if they are alike.
//
// While a source is missing, results that its rows could change are marked as incomplete. They are
// given again without the mark once it is back and has brought all that it had.
#pragma once

#include <list>
#include <unordered_map>

#include "query_layer/operators/chunk.hpp"
#include "query_layer/operators/marks.hpp"

namespace plait::query_layer {

class Revisions {
 public:
  /// A query without state keeps none here either, and passes on the revisions of its input.
  explicit Revisions(bool stateful) : stateful_(stateful) {}

  /// The rows that follow are of this chunk, and the input had this progress before it.
  void begin(const Rows& chunk, const Progress& before);
  void add(const TableRow& row, std::string_view json, Table& out);
  /// Call after the last row of a chunk.
  void finish(const Progress& progress, Table& out);

  /// Forgets the oldest result, if it was last given over `age` ago or has to go `early`.
  bool forget_oldest(Micros age, bool early);
  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  void save(CellWriter& out) const;
  void restore(CellReader& in);

 private:
  /// What one chunk does to one result.
  struct Edit {
    struct Version {
      Bytes json;
      Marks marks;
    };
    Stamp stamp;
    std::optional<Version> before{};
    std::optional<Version> after{};
    /// The least revision that it has, as the input says.
    std::uint64_t revision = 0;
  };
  /// A result that has been revised, or whose mark may be lifted.
  struct Known {
    RowId id{};
    /// What the clock was when it was last given.
    EventTime at;
    Marks marks;
    /// Its JSON and its time, while only a missing source makes it incomplete.
    Bytes provisional{};
    EventTime time{};
  };

  void apply(Edit edit, Table& out);
  void remember(Known known);
  std::optional<Known> recall(RowId id);
  void lift_marks(Table& out);

  bool stateful_;
  bool revising_ = false;
  bool partial_ = false;
  /// The watermark or, for a query without one, when its newest row was published.
  EventTime clock_ = dawn_of_time;
  bool timed_ = false;
  std::vector<Edit> edits_;
  std::unordered_map<RowId, std::size_t> edit_of_;

  /// Oldest first.
  std::list<Known> known_;
  std::unordered_map<RowId, std::list<Known>::iterator> known_by_id_;
  /// Some of them are provisional, and nothing has been lost since.
  bool liftable_ = false;
  /// The highest revision that was forgotten while it could still be followed by another.
  std::uint64_t forgotten_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace plait::query_layer
