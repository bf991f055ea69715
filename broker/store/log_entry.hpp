// A durable batch as the frame that a store holds and a page carries.
#pragma once

#include "broker/store/store.hpp"
#include "protocol/batch.hpp"
#include "protocol/frame.hpp"

namespace plait::broker::store {

struct LogEntry {
  protocol::BatchPtr batch;
  /// Where the stay of its publisher began.
  std::uint64_t stay_first;

  /// Throws WireError.
  static LogEntry decode(LogId log, const protocol::Frame& frame);
  /// Those of a page's body.
  static std::vector<LogEntry> decode_all(LogId log, ByteView frames);

  void append_to(Bytes& out, const protocol::Selection& messages) const;
  /// `newest` is the time of the entry before it in its log.
  [[nodiscard]] Entry for_store(WallTime newest) const;
};

}  // namespace plait::broker::store
