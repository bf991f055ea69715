// Everything that a broker drops, repeats or waits for has a counter here.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <utility>

namespace plait::qos {

/// In messages, unless the name says otherwise.
struct Counters {
  std::uint64_t published = 0;
  std::uint64_t delivered = 0;
  /// Passed on for another origin, once for each link.
  std::uint64_t relayed = 0;
  std::uint64_t resent = 0;
  /// Sent on a second or further path.
  std::uint64_t copies = 0;
  /// Arrived again, by repair or on a second path, and were ignored.
  std::uint64_t duplicates = 0;
  std::uint64_t route_switches = 0;
  /// Times that a hop from here was over its share of a budget.
  std::uint64_t hop_alerts = 0;
  /// Too old to be sent or delivered: timely, or past the expiry that its publisher set.
  std::uint64_t expired = 0;
  /// A link's queue was full or the link was down. The origin repairs these.
  std::uint64_t frames_dropped = 0;
  /// The buffer for a destination was full. It gets a gap.
  std::uint64_t dropped_for_broker = 0;
  /// The buffer for a subscriber was full. It gets a gap. Or an MQTT client takes none so large.
  std::uint64_t dropped_for_client = 0;
  /// Left out for an MQTT client, because no user property could carry them.
  std::uint64_t attributes_omitted = 0;
  /// Lost on the way here, and reported to subscribers.
  std::uint64_t gap_messages = 0;
  /// Offered to a shared group again, because the member or broker that had them left.
  std::uint64_t handed_back = 0;
  /// Handed back to a group that has no member left who wants them.
  std::uint64_t dropped_for_group = 0;
  /// For want of the right, or of room among the retained messages. The publisher is told.
  std::uint64_t publishes_refused = 0;
  /// Retained at other brokers, and far beyond the limit here.
  std::uint64_t retained_dropped = 0;
  /// Clients that were handed to another broker, that came from one, and that stayed after all.
  std::uint64_t clients_handed_over = 0;
  std::uint64_t clients_taken_over = 0;
  std::uint64_t handovers_failed = 0;
  /// Timely, and dropped to spare an overloaded broker. Subscribers get a gap.
  std::uint64_t shed = 0;
  /// Left out for `latest` subscriptions, in favour of a newer message on their topic.
  std::uint64_t superseded = 0;
  /// Written to the store for a client or a broker that was behind.
  std::uint64_t spilled = 0;
  /// A filter at this broker needed the payload, and could not read it.
  std::uint64_t unreadable = 0;
  /// Times that a limit ended or prevented the check of a subscription's fields.
  std::uint64_t fields_unchecked = 0;
  std::uint64_t logins_refused = 0;
  /// Unfinished, and closed to make room for a newer connection.
  std::uint64_t handshakes_displaced = 0;
  std::uint64_t clients_cut_off = 0;
  std::uint64_t connections_refused = 0;
  std::uint64_t bad_frames = 0;
};

inline constexpr auto counter_names =
    std::to_array<std::pair<std::string_view, std::uint64_t Counters::*>>({
        {"published", &Counters::published},
        {"delivered", &Counters::delivered},
        {"relayed", &Counters::relayed},
        {"resent", &Counters::resent},
        {"copies", &Counters::copies},
        {"duplicates", &Counters::duplicates},
        {"route_switches", &Counters::route_switches},
        {"hop_alerts", &Counters::hop_alerts},
        {"expired", &Counters::expired},
        {"frames_dropped", &Counters::frames_dropped},
        {"dropped_for_broker", &Counters::dropped_for_broker},
        {"dropped_for_client", &Counters::dropped_for_client},
        {"attributes_omitted", &Counters::attributes_omitted},
        {"gap_messages", &Counters::gap_messages},
        {"handed_back", &Counters::handed_back},
        {"dropped_for_group", &Counters::dropped_for_group},
        {"publishes_refused", &Counters::publishes_refused},
        {"retained_dropped", &Counters::retained_dropped},
        {"clients_handed_over", &Counters::clients_handed_over},
        {"clients_taken_over", &Counters::clients_taken_over},
        {"handovers_failed", &Counters::handovers_failed},
        {"shed", &Counters::shed},
        {"superseded", &Counters::superseded},
        {"spilled", &Counters::spilled},
        {"unreadable", &Counters::unreadable},
        {"fields_unchecked", &Counters::fields_unchecked},
        {"logins_refused", &Counters::logins_refused},
        {"handshakes_displaced", &Counters::handshakes_displaced},
        {"clients_cut_off", &Counters::clients_cut_off},
        {"connections_refused", &Counters::connections_refused},
        {"bad_frames", &Counters::bad_frames},
    });

}  // namespace plait::qos
