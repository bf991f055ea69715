// What an operator is given: the news of a topic for a scan, and rows for every other. Time enters
// an operator only as a value recorded here, so equal chunks give equal results.
#pragma once

#include "protocol/batch.hpp"
#include "query_layer/operators/table.hpp"

namespace plait::query_layer {

/// One ordered stream of messages, which has a watermark of its own.
struct Source {
  BrokerId origin{};
  LaneId lane{};
  auto operator<=>(const Source&) const = default;
};

inline Spot spot_of(LaneId lane, const wire::Provenance& provenance, const wire::Place& place) {
  if (place.log() != LogId::none)
    return {static_cast<std::uint64_t>(place.log()), place.first_offset()};
  if (provenance.first_sequence() >= protocol::first_result) {
    return {static_cast<std::uint64_t>(provenance.publisher()),
            provenance.first_sequence() - protocol::first_result};
  }
  return {static_cast<std::uint64_t>(provenance.incarnation()) ^ static_cast<std::uint64_t>(lane),
          provenance.first_offset()};
}

struct Messages {
  Source source;
  protocol::BatchPtr batch;
  protocol::Selection wanted;
  /// Retained messages come in no order, so they say nothing of the time.
  bool retained = false;
  /// They are retained, and the query reads from a log what came before them.
  bool logged = false;
  /// How far their origin's clock is ahead of that of the query's broker.
  Duration skew{};

  /// The spot of the batch's first message.
  [[nodiscard]] Spot spot() const {
    return spot_of(source.lane, batch->provenance(), batch->place());
  }
};

/// The newest time among messages that the source's filter kept back.
struct Watermark {
  Source source;
  EventTime time;
};

/// A watermark with this time announces a source whose history is on its way, and holds every
/// window open.
inline constexpr EventTime expected_time = dawn_of_time + Micros(1);

/// A source's history has been read. It holds nothing open any longer if it had no time in it, or
/// if it is `over`.
struct Quiet {
  Source source;
  bool over;
};

/// Messages were lost; 0 is an unknown number.
struct Loss {
  std::uint64_t count;
};

/// The query has had all that arrived for this long, and is waiting for time to pass.
struct Tick {
  Duration length;
  /// Their silence means nothing.
  std::vector<BrokerId> unreachable{};
  /// How long the first message of a source not yet known may still be on its way.
  Duration grace{};
};

/// What the feed knows of its circumstances. It holds until the next.
struct Outlook {
  /// The state up to which one step keeps what only corrections need, in bytes.
  std::size_t allowance = 64 * MiB;
  /// The feed is still reading retained messages or logs, which come in any order.
  bool catching_up = false;
  /// A source is no longer waited for, and may yet bring rows.
  bool partial = false;
  bool operator==(const Outlook&) const = default;
};

/// Nothing more will come.
struct End {};

using News = std::variant<Messages, Watermark, Quiet, Loss, Tick, Outlook, End>;

struct Progress {
  EventTime watermark = dawn_of_time;
  /// Rows up to this time may have been lost.
  EventTime damaged_until = dawn_of_time;
  /// The sources are silent, and the watermark runs on with the clock.
  bool idle = false;
  bool ended = false;
  /// How far behind the watermark a row still corrects results.
  Micros reach{};
  /// No row to come was published before this. Live rows count as they arrive, so it is the
  /// greatest time then.
  WallTime arrived_until{};
  /// How many losses there have been.
  std::uint64_t losses = 0;
  /// These are as in Outlook.
  std::size_t allowance = SIZE_MAX;
  bool partial = false;
  bool operator==(const Progress&) const = default;

  static Progress restore(CellReader& in) {
    Progress progress{in.time(), in.time(), in.count() != 0};
    if (in.format() == 1) return progress;
    progress.reach = Micros(in.count());
    progress.arrived_until = in.moment();
    progress.losses = in.count();
    progress.allowance = in.count();
    progress.partial = in.flag();
    return progress;
  }
  void save(CellWriter& out) const {
    out.time(watermark);
    out.time(damaged_until);
    out.count(idle ? 1 : 0);
    out.count(reach.count());
    out.moment(arrived_until);
    out.count(losses);
    out.count(allowance);
    out.flag(partial);
  }
};

struct Rows {
  std::vector<std::shared_ptr<const Table>> tables;
  /// As it is after these rows.
  Progress progress;
  /// What this step and those before it left out meanwhile.
  std::vector<Reject> rejects{};
  /// Some row is a retraction, so the chunk is never cut.
  bool revises = false;
};

struct Chunk {
  std::variant<News, Rows> content;
  /// The number of messages or rows.
  std::size_t size = 0;
  std::size_t bytes = 0;
  /// When the oldest news that led to it reached the broker, and its place among all news.
  Instant arrived{};
  std::uint64_t sequence = 0;
  /// For news: that time as the operators see it, on a clock that moves with the query.
  Instant clock{};
};

using ChunkPtr = std::shared_ptr<const Chunk>;

/// Some consecutive rows of a chunk, for one input of an operator.
struct Piece {
  ChunkPtr chunk;
  std::size_t side;
  std::size_t begin;
  std::size_t end;
  /// Time may move on after it, though its chunk goes on.
  bool settles = true;
};

}  // namespace plait::query_layer
