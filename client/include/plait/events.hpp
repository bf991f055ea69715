// What a client reports besides messages. Structs and enumerations grow at their ends, so leave a
// default in every switch.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace plait {

enum class GapCause : std::uint8_t {
  /// A cause that a newer broker knows.
  other,
  /// The subscriber did not keep up.
  slow_consumer,
  /// The publisher's broker could not reach this one for longer than its buffer lasts.
  origin_overflow,
  /// The messages outlived their latency budget.
  expired,
  /// The publisher's broker died or restarted.
  origin_lost,
  /// A publisher went on at another broker.
  publisher_moved,
  /// This client could not resume: another broker, a restart or a long break.
  session_lost,
  /// Durable messages were dropped from their log before this subscription had read them.
  retention,
  /// Nothing is lost, but no broker that holds the origin's history can be reached. It follows
  /// later.
  unreachable,
  /// The query whose results these are has lost input or state. Results may be missing, and after a
  /// restart some may come again.
  query_loss,
};

/// Messages are, or may be, missing at this place in a subscription.
struct Gap {
  GapCause cause = GapCause::other;
  /// At most this many. With none the number is unknown, and may be zero.
  std::uint64_t count = 0;
  /// The broker whose messages they were, if it was only one.
  std::string origin;
  /// The cause in words.
  std::string reason;
};

/// One line for a log, such as "up to 12 messages lost: the subscriber did not keep up".
std::string to_string(const Gap& gap);

/// No path from `origin` meets the subscription's latency budget, or one does again.
struct BudgetNotice {
  std::string origin;
  bool met = false;
  std::chrono::nanoseconds budget{};
  std::chrono::nanoseconds fastest{};
};

/// One line for a log.
std::string to_string(const BudgetNotice& notice);

struct ConnectionEvent {
  bool connected = false;
  /// HOST:PORT, and the name of the broker there.
  std::string address;
  std::string broker;
  /// When connected: the broker kept the session, so nothing was lost or doubled.
  bool resumed = false;
  /// When not connected: why.
  std::string reason;
  /// When connected: the last broker passed the client on to this one, with no break between.
  bool handed_over = false;
};

/// What has become of one published message.
struct PublishResult {
  enum class Status : std::uint8_t {
    /// A broker has taken it, and stored it if its topic is durable.
    published,
    /// A message with its id was published before, and this one is left out.
    duplicate,
    refused,
    /// The client was closed first. It may or may not have arrived.
    unknown,
  };

  Status status = Status::unknown;
  /// Why it was refused.
  std::string reason{};
};

}  // namespace plait
