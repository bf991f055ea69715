// What the core asks of the shell that drives it.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include <fmt/format.h>

#include "protocol/base/address.hpp"
#include "protocol/base/bytes.hpp"
#include "protocol/base/ids.hpp"
#include "protocol/base/units.hpp"

namespace plait::overlay {

/// Resolve the address afresh and connect to it.
struct Dial {
  ConnectionId connection;
  protocol::Address address;
  /// The broker that is expected there.
  std::string name;
};

/// The connection has output again, after a poll that found none.
struct Writable {
  ConnectionId connection;
};

/// Finish the write in progress, write `farewell` and close, giving up on both after a short time.
/// It also ends a Dial. The node has already forgotten the connection.
struct Close {
  ConnectionId connection;
  Bytes farewell;
};

/// Stop or resume reading from the connection.
struct Reading {
  ConnectionId connection;
  bool on;
};

/// The client has said how long it may be silent, and the node holds it to that. It may sleep with
/// its radio off until then, so the shell must not take it to have vanished.
struct KeptAlive {
  ConnectionId connection;
};

/// The connection has become a link, and both its ends allow datagrams. They go to and from the
/// address and port that were dialled, until the connection ends.
struct OpenDatagrams {
  ConnectionId connection;
  bool dialled_here;
  /// Known to both ends. It keys the channel if the connection has no TLS to take a key from.
  Bytes secret;
};

/// Send each packet as one datagram. What cannot be sent at once may be dropped.
struct Datagrams {
  ConnectionId connection;
  std::vector<Bytes> packets;
};

/// How the kernel is to send a link's stream from now on.
struct SteerStream {
  ConnectionId connection;
  /// It holds back what it has been given, too, which it might otherwise send in a burst.
  protocol::Bandwidth most;
  /// Another flow keeps a deep queue full, against which only loss-based control gets its share.
  bool loss_based;
};

enum class Severity : std::uint8_t { debug, info, warning };

/// One line, with any text from outside already escaped.
struct Log {
  Severity severity;
  std::string text;
};

using Effect = std::variant<Dial, Writable, Close, Reading, KeptAlive, OpenDatagrams, Datagrams,
                            SteerStream, Log>;

/// The effects that the shell has yet to collect.
class Effects {
 public:
  ConnectionId new_connection() { return ConnectionId{++connections_}; }

  void push(Effect effect) { queue_.push_back(std::move(effect)); }

  template <class... Args>
  void log(Severity severity, fmt::format_string<Args...> format, Args&&... args) {
    push(Log{severity, fmt::format(format, std::forward<Args>(args)...)});
  }

  std::optional<Effect> pop() {
    if (queue_.empty()) return std::nullopt;
    std::optional<Effect> effect = std::move(queue_.front());
    queue_.pop_front();
    return effect;
  }

 private:
  std::deque<Effect> queue_;
  std::uint64_t connections_ = 0;
};

}  // namespace plait::overlay
