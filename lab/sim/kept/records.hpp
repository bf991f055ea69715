// What the judge of "what was acknowledged is kept" works from: the clients' own records, and the
// list of faults. Nothing here comes from inside a broker. All times are the network's.
#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>
#include <vector>

#include <plait/events.hpp>

#include "protocol/base/time.hpp"

namespace plait::lab::sim::kept {

/// A message. Its number is its place in the records, and rises in its publisher's order.
struct Sent {
  std::string publisher;
  /// The publisher's broker.
  std::string origin;
  std::string topic;
  bool durable = false;
  bool retain = false;
  /// That of the SDK is 2.
  unsigned qos = 2;
  std::size_t size = 0;
  Instant published = never;
  /// Never, if it was or may have been refused.
  Instant acknowledged = never;
  /// These three are MQTT's. `completed` is when its packet id became free.
  bool repeated = false;
  unsigned packet_id = 0;
  Instant completed = never;
};

struct Arrival {
  std::size_t message = 0;
  Instant time{};
  /// As its topic's retained message, which stands outside the order.
  bool retained = false;
  /// For a named subscription: when the application last took up the name, and when the broker
  /// confirmed a position after this message.
  Instant resumed{};
  Instant saved = never;
};

struct Report {
  GapCause cause = GapCause::other;
  /// Empty for any.
  std::string origin{};
  /// Zero if it is unknown.
  std::uint64_t count = 0;
  Instant time{};
  /// Where the reader was, if that is not the broker at which it began.
  std::string broker{};
};

/// One subscription: an SDK's through all its sessions, or an MQTT client's in one session.
struct Reader {
  std::string name;
  std::string broker;
  std::set<std::string> topics{};
  bool mqtt = false;
  unsigned qos = 2;
  /// It asked for all history.
  bool from_earliest = false;
  /// Each confirmation or SUBACK.
  std::vector<Instant> confirmations{};
  std::vector<Arrival> arrivals{};
  std::vector<Report> gaps{};
  /// The CONNACKs that began this MQTT session, and that showed it to be gone.
  Instant began{};
  Instant ended = never;
  /// The client missed the second CONNACK, and at `ended` was told that the new session is present.
  bool missed_its_end = false;
};

struct Incident {
  enum class Kind : std::uint8_t {
    /// From a crash, or the signal to shut down, until the next start.
    stop,
    /// The link to `other` was cut or, with no `other`, the process was paused.
    outage,
    full_disk,
    /// At `until` the store went back to what it held at `from`.
    rollback,
    /// The broker first started at `until`, and not with the others.
    birth,
    /// A whole incarnation of the broker, during which no other broker sent it a frame.
    isolation,
  };

  Kind kind;
  std::string broker;
  Instant from;
  Instant until = never;
  std::string other{};
};

/// What a new subscription at `broker` got as the retained messages, once all had healed.
struct RetainedView {
  std::string broker;
  std::vector<std::size_t> messages;
};

struct Records {
  std::set<std::string> stores;
  std::vector<std::pair<std::string, std::string>> links;
  /// Of each edge.
  std::map<std::string, std::set<std::string>> hubs;
  Duration retention{};
  std::size_t copies = 1;
  std::size_t destination_buffer = 0;
  std::size_t client_buffer = 0;

  std::vector<Sent> messages;
  std::deque<Reader> readers;
  std::vector<RetainedView> retained;
  std::deque<Incident> incidents;
};

}  // namespace plait::lab::sim::kept
