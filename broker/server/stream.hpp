// A connection's bytes, whatever carries them. Nothing here blocks, and nothing holds a buffer for
// a connection that is idle: a stream says when it is ready, and its user brings the memory.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "protocol/base/bytes.hpp"

namespace plait::broker::server {

/// No bytes and no `ended` means that the stream is not ready. An end is reported again and again,
/// and may first come with the last bytes.
struct Transfer {
  std::size_t size = 0;
  /// Why no more bytes will pass in this direction.
  std::string ended;
};

/// What lies under a stream. Both last as long as it does.
struct Underlay {
  int socket;
  /// Known to the two ends alone, by their TLS handshake. Empty without TLS.
  ByteView secret;
};

inline constexpr std::string_view closed_by_other_end = "closed by the other end";

class Stream {
 public:
  /// Closes the stream, and cancels its waits unless they have already completed.
  virtual ~Stream() = default;

  virtual Transfer read(std::span<char> into) = 0;
  /// Bytes that it does not take have to be offered again, from any buffer, before other bytes.
  virtual Transfer write(ByteView bytes) = 0;
  /// The other end reads what was written, and then the end.
  virtual void end_output() = 0;

  /// Each calls back once, from the event loop, also if the stream is ready already or has failed.
  virtual void when_readable(std::function<void()> ready) = 0;
  virtual void when_writable(std::function<void()> ready) = 0;

  // Any thread may call the last four.

  /// A key that all streams from one machine share, for dividing work fairly between machines.
  [[nodiscard]] virtual std::string source() const = 0;
  /// Whether the other end has closed, even behind input that is still unread.
  [[nodiscard]] virtual bool hung_up() = 0;
  /// Turns dead-peer detection off, for a protocol that has a keep-alive of its own.
  virtual void stop_watching() = 0;
  [[nodiscard]] virtual Underlay underlay() = 0;
};

}  // namespace plait::broker::server
