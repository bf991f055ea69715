// A connection's bytes, whatever carries them. Nothing here blocks, and nothing holds a buffer for
// a connection that is idle: a stream says when it is ready, and its user brings the memory.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "protocol/bytes.hpp"

namespace plait::broker::net {

/// No bytes and no `ended` means that the stream is not ready.
struct Transfer {
  std::size_t size = 0;
  /// Why no more bytes will pass in this direction.
  std::string ended;
};

class Stream {
 public:
  /// Closes the stream, and cancels its waits unless they have already completed.
  virtual ~Stream() = default;

  virtual Transfer read(std::span<char> into) = 0;
  virtual Transfer write(ByteView bytes) = 0;
  /// The other end reads what was written, and then the end.
  virtual void end_output() = 0;

  /// Each calls back once, from the event loop, also if the stream is ready already or has failed.
  virtual void when_readable(std::function<void()> ready) = 0;
  virtual void when_writable(std::function<void()> ready) = 0;
};

}  // namespace plait::broker::net
