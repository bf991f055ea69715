// The ground truth of a simulation, worked out from its faults and its publishers' records.
#pragma once

#include <functional>

#include "lab/sim/kept/records.hpp"

namespace plait::lab::sim::kept {

class Facts {
 public:
  using Test = std::function<bool(const Incident&)>;

  /// A healed link or a started broker has this long to link up and pass subscriptions on.
  static constexpr Duration linking = 8s;
  /// A handshake with a machine that has died meanwhile hangs for this long.
  static constexpr Duration hung_handshake = 10s;
  /// A handshake and an exchange of summaries over the slowest link.
  static constexpr Duration first_contact = 500ms;
  /// A disk that has room again has this long to take what waited.
  static constexpr Duration catching_up = 3s;

  explicit Facts(const Records& records) : records_(records) {}

  /// Whether an incident of that kind passes the test. An empty `broker` is any.
  [[nodiscard]] bool any(Incident::Kind kind, const std::string& broker, const Test& test) const;

  /// Until when `other` need not know of the new broker `born`: its birth or, if their path broke
  /// within `first_contact` of that, the time of the break.
  [[nodiscard]] Instant unknown_until(const std::string& born, const std::string& other) const;
  /// The first time from `since` on at which a path between the two has been whole for `linking`.
  [[nodiscard]] Instant in_touch(const std::string& a, const std::string& b, Instant since) const;
  [[nodiscard]] Instant birth_of(const std::string& broker) const;

  [[nodiscard]] bool is_hub_of(const std::string& edge, const std::string& broker) const;
  /// It is an edge with several hubs, and a fault had begun by then.
  [[nodiscard]] bool may_have_failed_over(const std::string& edge, Instant time) const;
  /// The gap names the message's origin, a hub on its way to the reader, or nobody.
  [[nodiscard]] bool may_name(const Report& gap, const Sent& message, const Reader& reader) const;
  /// Whether a fault had made an edge lose its hub or miss a subscription, as the gap may say.
  [[nodiscard]] bool is_of_edge(const Reader& reader, const Report& gap) const;

  /// Whether the cause that the gap gives had happened by its time.
  [[nodiscard]] bool is_true(const Reader& reader, const Report& gap) const;
  /// Whether the stop cost the broker's stored sessions some state, by a full disk or a rollback.
  [[nodiscard]] bool damaged_sessions(const Incident& stop) const;

  /// A rollback took the message from its origin's store, or from the log of that edge's hub.
  [[nodiscard]] bool erased(const Sent& message) const;
  /// Rollbacks took it from every store that had it for this reader.
  [[nodiscard]] bool destroyed(const Sent& message, const Reader& reader) const;
  /// The origin has no store, and took the message in an incarnation that no other broker knew.
  [[nodiscard]] bool left_no_trace(const Sent& message, const Reader& reader) const;
  /// A rollback undid the PUBREL that had freed its packet id, so MQTT 5.0, 4.3.3 obliges the
  /// broker to take it for a repeat.
  [[nodiscard]] bool taken_for_repeat(const Sent& message) const;
  /// The publisher had to resend the message to a restarted broker, and was still without an answer
  /// when the log could drop the first copy. `time` is when a reader got it.
  [[nodiscard]] bool retried_past_retention(const Sent& message, Instant time) const;

 private:
  [[nodiscard]] bool has_path(const std::string& a, const std::string& b, Instant time) const;
  /// Whether `origin`, or all brokers, had taken enough by then to fill that buffer.
  [[nodiscard]] bool could_fill(std::size_t buffer, const std::string& origin, Instant time) const;

  const Records& records_;
};

}  // namespace plait::lab::sim::kept
