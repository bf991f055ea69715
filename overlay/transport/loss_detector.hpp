// The packets that were sent by one carrier, until each is known to have arrived or to be lost. As
// in RACK (RFC 8985), a packet is lost once a later one has arrived and a reordering window has
// passed. That window grows when a packet turns up after all.
#pragma once

#include <deque>
#include <utility>
#include <vector>

#include "overlay/transport/header_compression.hpp"
#include "overlay/transport/loss_meter.hpp"
#include "overlay/transport/packet.hpp"

namespace plait::overlay {

/// What has to be seen to when a packet's fate is known.
struct Cargo {
  std::optional<std::uint64_t> symbol{};
  /// Those that its notes define.
  Templates templates{};
  bool padded = false;
};

struct SentPacket {
  Instant at;
  /// Never if it asks for no answer.
  Instant answer_by;
  std::size_t size;
  /// All that the link had sent by then, on both carriers.
  std::uint64_t link_bytes;
  Cargo cargo;
};

class LossDetector {
 public:
  struct Fate {
    Cargo cargo;
    bool arrived;
  };

  [[nodiscard]] std::uint16_t next_number() const {
    return static_cast<std::uint16_t>(first_ + packets_.size());
  }
  void add(const SentPacket& packet);
  /// Gives the largest packet that it acknowledges, unless that was known.
  std::optional<SentPacket> handle_ack(const Acknowledgement& ack, Instant now);
  void advance(Instant now);
  /// Stops waiting for all that is on its way. None of it counts as loss.
  void abandon();

  /// A packet that was taken for lost may be listed again, as arrived.
  std::vector<Fate> take_fates() { return std::exchange(fates_, {}); }
  [[nodiscard]] Instant next_deadline() const;
  /// When the other end should answer, not counting the round trip. Never if nothing is asked.
  [[nodiscard]] Instant answer_by() const { return answer_by_; }
  /// The bytes on their way that ask for an answer.
  [[nodiscard]] std::size_t in_flight() const { return in_flight_; }
  [[nodiscard]] const LossMeter& meter() const { return meter_; }

 private:
  /// A packet is `unknown` if every acknowledgement that told of it was lost.
  enum class State : std::uint8_t { unknown, missing, arrived };
  struct Entry {
    SentPacket packet;
    State state = State::unknown;
    bool settled = false;
  };

  void mark(std::uint64_t first, std::uint64_t end, State state, Instant now);
  void settle(Entry& entry, bool arrived);
  void pop_front();
  [[nodiscard]] std::uint64_t end() const { return first_ + packets_.size(); }

  std::deque<Entry> packets_;
  std::uint64_t first_ = 0;
  /// All below the first are settled. The second is one past the largest that has arrived.
  std::uint64_t unsettled_ = 0;
  std::uint64_t answered_ = 0;
  Instant answer_by_ = never;
  std::size_t in_flight_ = 0;
  Duration latest_round_trip_{};
  Duration reordering_ = 1ms;
  std::vector<Fate> fates_;
  LossMeter meter_;
};

}  // namespace plait::overlay
