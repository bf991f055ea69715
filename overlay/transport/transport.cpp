#include "overlay/transport/transport.hpp"

#include <cmath>

#include "protocol/wire/frame.hpp"

namespace plait::overlay {
namespace {

/// A packet that waited this long for its turn shows that this broker stood still.
constexpr Duration stall_threshold = 4ms;
constexpr Duration outage_threshold = 100ms;
/// The most datagrams in one turn, so that one link cannot make the turn long.
constexpr std::size_t turn_share = 256;
/// The most that an acknowledgement, and a packet's other fields, can take.
constexpr std::size_t largest_ack = 24 + (3 * Acknowledgement::max_runs);
constexpr std::size_t packet_fields = 16;
constexpr Duration share_half_life = 2s;

}  // namespace

Transport::Transport(Instant epoch, const LinkTerms& terms, Instant now)
    : epoch_(epoch), prober_(terms, now), pacer_(terms.ceiling, terms.metered), decayed_at_(now) {}

Bytes Transport::handle_packet(Carrier carrier, ByteView encoded, Instant arrived, Instant now) {
  const Packet packet = decode_packet(encoded);
  arrived = std::max(arrived, epoch_);
  if (carrier == Carrier::datagram) {
    totals_.datagram_bytes_received += encoded.size();
    prober_.handle_datagram(now);
  }
  received(carrier).add(packet, arrived, prober_.in_stall() || now - arrived > stall_threshold);
  if (packet.ack) {
    const bool outage = prober_.silence(now) > outage_threshold;
    const auto answered = prober_.handle_ack(carrier, *packet.ack, arrived, now);
    prober_.sent(carrier).advance(now);
    take_fates();
    if (answered && outage) pacer_.controller().handle_outage();
    if (answered) {
      pacer_.handle_sample({answered->at, packet.ack->arrived, answered->link_bytes},
                           prober_.round_trip().estimate(), now);
    }
  }
  if (packet.wall) wall_.handle_reading(*packet.wall, prober_.peer_clock(), now);
  Bytes frames;
  receiver_.handle_packet(packet, frames);
  return frames;
}

void Transport::take_fates() {
  for (const Carrier carrier : {Carrier::stream, Carrier::datagram}) {
    for (const auto& [cargo, arrived] : prober_.sent(carrier).take_fates()) {
      if (arrived) headers_.confirm(cargo.templates);
      if (cargo.symbol)
        arrived ? sender_.handle_arrived(*cargo.symbol) : sender_.handle_lost(*cargo.symbol);
      if (carrier == Carrier::stream || !uses_datagrams()) continue;
      pacer_.controller().handle_fate(arrived);
      if (cargo.padded) prober_.handle_size_check(arrived);
      totals_.packets_lost += arrived ? 0 : 1;
    }
  }
  for (const Templates templates : sender_.take_confirmed()) headers_.confirm(templates);
}

void Transport::advance(Instant now) {
  if (sender_.take_hard_loss()) prober_.check_size(now);
  prober_.advance(now);
  pacer_.controller().advance(now);
  take_fates();
  if (std::exchange(used_datagrams_, uses_datagrams()) && !uses_datagrams()) {
    ++totals_.fallbacks;
    sender_.divert_all();
  }
}

Instant Transport::datagram_at() const {
  if (output_.datagrams.size() >= turn_share) return never;
  return pacer_.datagram_at(prober_.sent(Carrier::datagram).in_flight(),
                            prober_.round_trip().estimate());
}

Instant Transport::takes_urgent_at() const {
  return uses_datagrams() && !sender_.pending() && sender_.has_room() ? datagram_at() : never;
}

void Transport::send_urgent(ByteView frame, std::uint64_t series, Urgency urgency, Instant expiry,
                            Instant now) {
  scratch_.clear();
  headers_.append(scratch_, frame, series, now);
  sender_.push(scratch_, headers_.take_defined(), urgency, expiry);
  send_symbols(now);
}

void Transport::send_note(ByteView frame, std::uint64_t series, Instant due) {
  notes_[series] = frame;
  notes_due_ = std::min(notes_due_, due);
}

void Transport::watch(const Urgency& urgency, Instant now) {
  prober_.watch(urgency, now);
  pacer_.controller().guard(urgency.slack, now);
  pacer_.controller().advance(now);
}

void Transport::send_symbols(Instant now) {
  while (sender_.pending()) {
    if (now < datagram_at()) return pacer_.note_datagram_waits();
    const auto symbol = sender_.next(now);
    if (!symbol) return;
    send_source(Carrier::datagram, *symbol, now);
    // A burst would push its first symbols out of the coding window.
    if (symbol->id % 4 == 3) send_repair(now);
  }
}

void Transport::send_source(Carrier carrier, const SymbolSender::Outgoing& symbol, Instant now) {
  totals_.symbols_resent += symbol.again ? 1 : 0;
  count_symbol(symbol.bytes.size(), symbol.again, now);
  send(carrier,
       {.answer_within = symbol.answer_within,
        .source = SourceSymbol{static_cast<std::uint16_t>(symbol.id), symbol.bytes}},
       {.symbol = symbol.id}, now);
}

void Transport::send_repair(Instant now) {
  sender_.plan_repair(loss_meter(), prober_.round_trip().estimate(), now);
  if (now < sender_.repair_at()) return;
  // Repair waits for nothing, and a silent link gets none.
  if (datagram_at() > now + sender_.repair_answer_within() || prober_.suspect()) {
    sender_.skip_repair(now);
  } else {
    Bytes sum;
    const RepairSymbol repair = sender_.make_repair(sum, now);
    ++totals_.repair_symbols;
    count_symbol(sum.size(), true, now);
    send(Carrier::datagram, {.answer_within = sender_.repair_answer_within(), .repair = repair}, {},
         now);
  }
  sender_.plan_repair(loss_meter(), prober_.round_trip().estimate(), now);
}

void Transport::send_rest(Carrier carrier, Instant now) {
  if (const auto probe = prober_.take_probe(carrier, now)) {
    // As a tail loss probe (RFC 8985), it may save a round trip.
    auto symbol = probe->retry && !prober_.suspect() ? sender_.oldest(now) : std::nullopt;
    if (symbol) {
      symbol->answer_within = probe->answer_within;
      send_source(carrier, *symbol, now);
    } else {
      send(carrier, {.answer_within = probe->answer_within, .padded = probe->padded},
           {.padded = probe->padded}, now);
    }
  }
  if (carrier == Carrier::stream && now >= wall_at())
    send(carrier, {.answer_within = 0s, .wall = wall_.take_reading(epoch_, now)}, {}, now);
  while (now >= received(carrier).due() || (carrier == prober_.carrier() && now >= notes_due_))
    send(carrier, {.answer_within = prober_.early_ask(carrier, now)}, {}, now);
}

Transport::Output Transport::transmit(Instant now) {
  sender_.end_group();
  while (const auto symbol = sender_.next_diverted()) send_source(Carrier::stream, *symbol, now);
  send_symbols(now);
  send_repair(now);
  send_rest(Carrier::stream, now);
  send_rest(Carrier::datagram, now);
  return std::exchange(output_, {});
}

void Transport::send(Carrier carrier, Packet packet, Cargo cargo, Instant now) {
  std::size_t used = packet_fields + (packet.source ? packet.source->bytes.size() : 0) +
                     (packet.repair ? packet.repair->bytes.size() : 0) + (packet.wall ? 20 : 0);
  if (received(carrier).has_news(now) && used + largest_ack <= protocol::max_packet_size) {
    packet.ack = received(carrier).take(epoch_, now);
    used += 24 + (3 * packet.ack->runs.size());
  }
  Bytes notes;
  // Edits can take half as much again as the header. A group that is still open has to keep its
  // templates consecutive.
  while (carrier == prober_.carrier() && !notes_.empty() && !sender_.grouping() &&
         used + notes.size() + (2 * notes_.begin()->second.size()) <= protocol::max_packet_size) {
    const auto note = notes_.extract(notes_.begin());
    headers_.append(notes, note.mapped(), note.key(), now);
  }
  if (notes_.empty()) notes_due_ = never;
  packet.notes = notes;
  cargo.templates = headers_.take_defined();
  if (!cargo.templates.empty() && !packet.source && !packet.repair)
    packet.answer_within = std::min(packet.answer_within.value_or(1h), Urgency{}.answer_within());

  packet.number = prober_.sent(carrier).next_number();
  Bytes encoded = encode_packet(packet);
  const std::size_t size = encoded.size();
  if (carrier == Carrier::datagram) {
    pacer_.charge(carrier, size, now);
    totals_.datagram_bytes_sent += size;
    output_.datagrams.push_back(std::move(encoded));
  } else {
    protocol::append_frame(output_.stream, wire::PacketT{}, encoded);
  }
  prober_.handle_sent(carrier, {now, packet.answer_within ? now + *packet.answer_within : never,
                                size + datagram_overhead, pacer_.bytes(), cargo});
}

Instant Transport::wall_at() const {
  // By then the neighbour can tell when a packet was sent.
  return prober_.round_trip().mature() ? wall_.due() : never;
}

Instant Transport::next_deadline() const {
  return std::min({prober_.next_deadline(), received_[0].due(), received_[1].due(), notes_due_,
                   wall_at(), sender_.repair_at(), sender_.pending() ? datagram_at() : never});
}

void Transport::count_symbol(std::size_t bytes, bool repair, Instant now) {
  const double kept = std::exp2(protocol::to_seconds(std::exchange(decayed_at_, now) - now) /
                                protocol::to_seconds(share_half_life));
  symbol_bytes_ = (symbol_bytes_ * kept) + static_cast<double>(bytes);
  repair_bytes_ = (repair_bytes_ * kept) + static_cast<double>(repair ? bytes : 0);
}

double Transport::repair_share(Instant now) const {
  return symbol_bytes_ > 0 && now < decayed_at_ + 5 * share_half_life
             ? repair_bytes_ / symbol_bytes_
             : 0;
}

}  // namespace plait::overlay
