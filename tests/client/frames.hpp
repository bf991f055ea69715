// The frames that a broker would send, and a Session with a broker's part played by the test.
#pragma once

#include <doctest/doctest.h>

#include "client/session.hpp"

namespace plait::client {

inline constexpr SubscriptionId first_id{1};
inline constexpr SubscriptionId second_id{2};

inline Bytes welcome(bool resumed = false, std::uint64_t incarnation = 7,
                     std::string broker = "a") {
  return protocol::encode_frame(wire::WelcomeT{.version = protocol::newest_version,
                                               .broker = std::move(broker),
                                               .incarnation = Incarnation{incarnation},
                                               .resumed = resumed,
                                               .stuck_after_ms = 30'000});
}

inline Bytes lanes(std::vector<std::string> patterns) {
  return protocol::encode_frame(wire::LanesT{.patterns = std::move(patterns)});
}

inline Bytes published(std::vector<std::uint64_t> first_sequences) {
  return protocol::encode_frame(wire::PublishedT{.first_sequences = std::move(first_sequences)});
}

inline Bytes subscribed(SubscriptionId id, std::string error = {}) {
  return protocol::encode_frame(wire::SubscribedT{.id = id, .error = std::move(error)});
}

inline Bytes gap(std::uint64_t serial, SubscriptionId id, std::uint64_t count) {
  return protocol::encode_frame(wire::GapT{.serial = serial,
                                           .subscription = id,
                                           .cause = wire::GapCause::origin_overflow,
                                           .count = count,
                                           .origin = "far"});
}

/// `count` messages from publisher 11 (sequences from 100) at origin 22, run 33 (offsets from 500).
inline wire::DeliverT deliver_header(std::uint64_t serial, std::size_t count,
                                     std::uint64_t first_sequence = 100) {
  wire::DeliverT header;
  header.serial = serial;
  header.provenance = {PublisherId{11}, first_sequence, BrokerId{22}, Incarnation{33}, 500,
                       1'000'000'000};
  header.present = {protocol::run_between(0, count)};
  header.path = {"far", "a"};
  header.age_us = 1500;
  return header;
}

inline Bytes records_of(const std::vector<std::string>& payloads) {
  Bytes records;
  for (const std::string& payload : payloads) protocol::append_record(records, {"t", {}, payload});
  return records;
}

inline Bytes deliver(std::uint64_t serial, const std::vector<SubscriptionId>& ids,
                     const std::vector<std::string>& payloads, std::uint64_t first_sequence = 100) {
  wire::DeliverT header = deliver_header(serial, payloads.size(), first_sequence);
  for (const SubscriptionId id : ids) header.targets.emplace_back(id, header.present[0]);
  return protocol::encode_frame(header, records_of(payloads));
}

/// The frames of one kind in a stream, without their bodies.
template <class Header>
std::vector<Header> frames_in(ByteView stream) {
  std::vector<Header> found;
  protocol::FrameReader reader;
  reader.feed(stream);
  while (const auto frame = reader.next()) {
    if (frame->content.type == wire::ContentTraits<typename Header::TableType>::enum_value) {
      found.push_back(*static_cast<const Header*>(frame->content.value));
    }
  }
  return found;
}

struct ScriptedSession {
  ScriptedSession() { connect(welcome()); }

  /// Returns the hello.
  wire::ClientHelloT connect(const Bytes& answer) {
    session.handle_closed("cut");
    session.handle_connected(now);
    const auto hellos = frames_in<wire::ClientHelloT>(output());
    REQUIRE(hellos.size() == 1);
    feed(answer);
    return hellos[0];
  }

  void feed(const Bytes& bytes) { session.handle_bytes(bytes, now); }

  Bytes output() {
    Bytes out;
    while (session.has_output()) session.poll_output(out, now);
    return out;
  }

  /// Takes all events and returns those of one kind.
  template <class Kind>
  std::vector<Kind> events() {
    std::vector<Kind> found;
    while (auto event = session.poll_event()) {
      if (auto* wanted = std::get_if<Kind>(&*event)) found.push_back(std::move(*wanted));
    }
    return found;
  }

  /// The serial of the Consumed that is due, or zero.
  std::uint64_t consumed() {
    // Credit may be resting, and the session must not find its broker silent.
    feed(protocol::encode_frame(wire::HeartbeatT{}));
    session.advance(now += 1ms);
    const auto frames = frames_in<wire::ConsumedT>(output());
    return frames.empty() ? 0 : frames.back().serial;
  }

  Session session{"test", 1};
  Instant now{1h};
};

}  // namespace plait::client
