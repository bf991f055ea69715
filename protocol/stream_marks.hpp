// Keeps a publisher's messages on a topic once and in order when they start to come from another
// source: a broker gets them from the publisher's next broker, or a client from its own next one.
//
// Each source keeps the order by itself. Only the publisher's sequences relate two sources, and
// only within a topic, because lanes overtake each other and a topic can change lanes.
#pragma once

#include "protocol/base/generations.hpp"
#include "protocol/batch.hpp"

namespace plait::protocol {

class StreamMarks {
 public:
  /// A publisher's topic is remembered until this many others have been seen.
  static constexpr std::size_t max_streams = 200'000;

  explicit StreamMarks(std::size_t streams = max_streams) : marks_(streams) {}

  struct Sorted {
    Selection fresh;
    /// Older than messages already delivered, and perhaps never delivered. The rest are repeats.
    Selection overtaken;
  };

  struct Source {
    /// Names an unbroken stretch of one source.
    std::uint64_t id;
    /// The last source has ended, and nothing is still to come between the two.
    bool contiguous = false;
    /// These messages may be ahead of their source's order, so they are not recorded.
    bool early = false;
    /// It may send again what it has sent, and never sends anything else out of order.
    bool repeats = false;
  };

  /// Classifies the messages, and records the fresh ones as delivered. Each `reader`, which is a
  /// shared group or a client's subscription, has marks of its own.
  Sorted sort(const Batch& batch, const Selection& messages, Source source,
              std::uint64_t reader = 0);

  /// A publisher, and the hash of a topic and a reader.
  using Stream = std::pair<PublisherId, std::uint64_t>;
  static Stream stream_of(const Batch& batch, std::size_t index, std::uint64_t reader);
  /// The range of sequences that the newest source has delivered.
  struct Mark {
    std::uint64_t source;
    std::uint64_t first;
    std::uint64_t end;
    /// Another hub of an edge that has sent some of that range again.
    std::uint64_t repeated_by = 0;
  };
  /// For a broker that keeps marks through a restart.
  Mark& operator[](const Stream& stream) { return marks_[stream]; }

 private:
  void sort_run(const Batch& batch, wire::Run run, Source source, std::uint64_t reader,
                Sorted& sorted);

  Generations<Stream, Mark> marks_;
};

}  // namespace plait::protocol
