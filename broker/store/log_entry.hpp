// A durable batch as the record that a store holds, and as the frame that a page carries.
#pragma once

#include "broker/store/store.hpp"
#include "protocol/batch.hpp"
#include "protocol/frame.hpp"

namespace plait::broker::store {

struct LogEntry {
  protocol::BatchPtr batch;
  /// Of its publisher's stay, as in wire::Data.
  std::uint64_t stay_first;
  std::uint64_t hole_end = 0;

  /// Throws WireError.
  static LogEntry decode(LogId log, const protocol::Frame& frame);
  /// Those of a page's body.
  static std::vector<LogEntry> decode_all(LogId log, ByteView frames);
  static LogEntry from_store(LogId log, ByteView record);
  /// Appends a stored record as a frame, without looking at its messages.
  static void append_as_frame(Bytes& out, ByteView record);

  void append_to(Bytes& out, const protocol::Selection& messages) const;
  void append_record(Bytes& out) const;
  /// `newest` is the time of the entry before it in its log.
  [[nodiscard]] Entry for_store(WallTime newest) const;
};

}  // namespace plait::broker::store
