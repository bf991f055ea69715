// Keeps a new session from repeating the last one. Brokers get a lane at different times, so the
// one that a client moves to may still have before it what the client has had, or has gone past.
// Whatever of that the client missed is covered by the gap for the lost session.
#pragma once

#include <cstdint>
#include <utility>

#include <boost/unordered/unordered_flat_map.hpp>

#include "protocol/batch.hpp"

namespace plait::client {

class OverlapFilter {
 public:
  /// A publisher's lane is remembered until this many others have been seen.
  static constexpr std::size_t max_streams = 100'000;

  void begin_session() { ++session_; }
  /// Notes a delivered batch, and returns how many of its first indexes an earlier session passed.
  std::size_t check(LaneId lane, const protocol::Batch& batch);

 private:
  using Key = std::pair<PublisherId, LaneId>;

  /// Each sequence is one past the last that was delivered.
  struct Progress {
    std::uint64_t session = 0;
    std::uint64_t before_session = 0;
    std::uint64_t so_far = 0;
  };

  Progress& progress_of(Key key);

  std::uint64_t session_ = 0;
  /// Two generations, of which the older is dropped whole.
  boost::unordered_flat_map<Key, Progress> young_;
  boost::unordered_flat_map<Key, Progress> old_;
};

}  // namespace plait::client
