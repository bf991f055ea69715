// One end of a link's packet layer. It joins the parts of this folder: urgent frames become symbols
// that are repaired on this hop, notes ride with acknowledgements, the prober measures, and the
// pacer decides when. The shell must never give it a packet that is 32,768 packets old.
//
// In each turn: handle_packet() for what has come, advance(), send_urgent() while takes_urgent(),
// and last transmit().
#pragma once

#include "overlay/transport/ack_tracker.hpp"
#include "overlay/transport/pacer.hpp"
#include "overlay/transport/prober.hpp"
#include "overlay/transport/symbol_receiver.hpp"
#include "overlay/transport/wall_exchange.hpp"

namespace plait::overlay {

class Transport {
 public:
  /// A larger note goes by the stream.
  static constexpr std::size_t max_note_size = 384;

  struct Output {
    std::vector<Bytes> datagrams;
    /// Packet frames.
    Bytes stream;
  };
  /// Since the link opened. Bytes are those of packets, without the headers below them.
  struct Totals {
    std::uint64_t datagram_bytes_sent = 0;
    std::uint64_t datagram_bytes_received = 0;
    std::uint64_t packets_lost = 0;
    std::uint64_t symbols_resent = 0;
    std::uint64_t repair_symbols = 0;
    std::uint64_t fallbacks = 0;
  };

  /// `epoch` is when this broker started.
  Transport(Instant epoch, const LinkTerms& terms, Instant now);

  /// Gives the encoded frames that it brings. Throws WireError.
  Bytes handle_packet(Carrier carrier, ByteView encoded, Instant arrived, Instant now);
  void advance(Instant now);

  [[nodiscard]] bool uses_datagrams() const { return prober_.carrier() == Carrier::datagram; }
  /// When it takes another urgent frame. Never if that has to wait for an answer.
  [[nodiscard]] Instant takes_urgent_at() const;
  /// `frame` is encoded, and no larger than max_urgent_frame_size.
  void send_urgent(ByteView frame, std::uint64_t series, Urgency urgency, Instant expiry,
                   Instant now);
  /// Sends an encoded frame once, with the next packet or else by `due`. A newer one of its series
  /// takes its place.
  void send_note(ByteView frame, std::uint64_t series, Instant due);
  /// Budgeted traffic is using the link, by either carrier.
  void watch(const Urgency& urgency, Instant now);

  /// All that is to be sent now.
  Output transmit(Instant now);
  [[nodiscard]] Instant next_deadline() const;

  Prober& prober() { return prober_; }
  [[nodiscard]] const Prober& prober() const { return prober_; }
  Pacer& pacer() { return pacer_; }
  [[nodiscard]] const Pacer& pacer() const { return pacer_; }
  WallExchange& wall() { return wall_; }
  [[nodiscard]] const WallExchange& wall() const { return wall_; }
  [[nodiscard]] Stamp stamp(Instant instant) const {
    return std::chrono::floor<Stamp>(instant - epoch_);
  }

  [[nodiscard]] const Totals& totals() const { return totals_; }
  [[nodiscard]] std::uint64_t symbols_recovered() const { return receiver_.recovered(); }
  [[nodiscard]] const LossMeter& loss_meter() const {
    return prober_.sent(Carrier::datagram).meter();
  }
  /// The share of datagrams lost. Zero while none are used, or until there is no doubt of it.
  [[nodiscard]] double loss() const { return uses_datagrams() ? loss_meter().proven_loss() : 0; }
  /// Of the symbols' bytes in the last seconds, the share that was repair, ahead or on request.
  [[nodiscard]] double repair_share(Instant now) const;

 private:
  AckTracker& received(Carrier carrier) { return received_.at(static_cast<std::size_t>(carrier)); }
  void take_fates();
  [[nodiscard]] Instant datagram_at() const;
  [[nodiscard]] Instant wall_at() const;
  void send_symbols(Instant now);
  void send_source(Carrier carrier, const SymbolSender::Outgoing& symbol, Instant now);
  void send_repair(Instant now);
  /// What is due by that carrier and has found no packet to ride with.
  void send_rest(Carrier carrier, Instant now);
  /// Adds an acknowledgement and notes, as far as they fit, and sends it.
  void send(Carrier carrier, Packet packet, Cargo cargo, Instant now);
  void count_symbol(std::size_t bytes, bool repair, Instant now);

  Instant epoch_;
  Prober prober_;
  Pacer pacer_;
  WallExchange wall_;
  std::array<AckTracker, 2> received_;
  HeaderCompressor headers_;
  SymbolSender sender_;
  SymbolReceiver receiver_;
  bool used_datagrams_ = false;

  std::map<std::uint64_t, Bytes> notes_;
  Instant notes_due_ = never;
  Output output_;
  Bytes scratch_;

  Totals totals_;
  /// Decaying sums.
  double symbol_bytes_ = 0;
  double repair_bytes_ = 0;
  Instant decayed_at_;
};

}  // namespace plait::overlay
