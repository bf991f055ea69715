#include "broker/queries/units/post.hpp"

#include "protocol/packing.hpp"

namespace plait::broker::queries {
namespace {

constexpr qos::LaneKey post_flow{{}, LaneId{2}};
constexpr std::size_t segment_size = 60 * KiB;
constexpr std::size_t post_window = 4 * MiB;
constexpr std::size_t max_letter_size = 64 * MiB;
constexpr Duration receipt_delay = 50ms;
/// Besides the round trip.
constexpr Duration first_patience = 150ms;
constexpr Duration longest_patience = 2s;

}  // namespace

void Post::send_letter(const Holder& to, letters::LetterT letter) {
  if (to.broker() == services_.overlay.self().id) {
    if (to.run() == services_.overlay.self().incarnation)
      arrived_.push_back({to, std::move(letter)});
    return;
  }
  const auto [place, fresh] = outgoing_.try_emplace(to, Outgoing{streams_ + 1});
  if (fresh) ++streams_;
  const Bytes packed = protocol::pack(letter);
  protocol::store(place->second.bytes, static_cast<std::uint32_t>(packed.size()));
  place->second.bytes += packed;
}

void Post::send_memo_letter(BrokerId to, letters::LetterT letter) {
  if (to == services_.overlay.self().id) {
    arrived_.push_back({{to, {}}, std::move(letter)});
  } else {
    services_.overlay.links().send_note(services_.router.note_path(to),
                                        wire::MemoT{.letter = protocol::pack(letter)});
  }
}

std::size_t Post::backlog(const Holder& to) const {
  const auto found = outgoing_.find(to);
  return found == outgoing_.end() ? 0 : found->second.end() - found->second.received;
}

void Post::handle_post(wire::PostT& post, ByteView bytes, Instant now) {
  if (services_.forwarder.carry(post, bytes, post_flow, now) ||
      post.to != services_.overlay.self().incarnation)
    return;
  const Holder from(post.path.front(), post.from);
  // It will come again once its sender is known.
  const wire::LinkStateT* record = services_.overlay.roster().find(from.broker());
  if (record == nullptr || record->incarnation != from.run()) return;
  Incoming& in = incoming_[from];
  if (post.stream < in.receipt.stream) return;
  if (post.stream > in.receipt.stream) in = {{.to = post.from, .stream = post.stream}};
  in.way_back.assign(post.path.rbegin(), post.path.rend());
  in.receipt.round = post.round;
  in.receipt.missing = post.offset > in.receipt.received;
  in.unreceipted += bytes.size();
  const bool urgent = in.receipt.missing || bytes.empty() || in.unreceipted >= segment_size;
  in.receipt_at = std::min(in.receipt_at, urgent ? now : now + receipt_delay);
  if (in.receipt.missing) return;
  bytes.remove_prefix(std::min<std::uint64_t>(in.receipt.received - post.offset, bytes.size()));
  in.receipt.received += bytes.size();
  in.partial += bytes;
  read_letters(from, in.partial);
}

void Post::read_letters(const Holder& from, Bytes& partial) {
  std::vector<Bytes> whole;
  ByteView rest = partial;
  while (rest.size() >= sizeof(std::uint32_t)) {
    const std::size_t size = protocol::load<std::uint32_t>(rest);
    if (size > max_letter_size) {
      partial.clear();
      throw protocol::WireError("a letter is too large");
    }
    if (rest.size() < sizeof(std::uint32_t) + size) break;
    whole.emplace_back(rest.substr(sizeof(std::uint32_t), size));
    rest.remove_prefix(sizeof(std::uint32_t) + size);
  }
  partial.erase(0, partial.size() - rest.size());
  for (const Bytes& packed : whole)
    arrived_.push_back({from, protocol::unpack<letters::LetterT>(packed)});
}

void Post::handle_note(const wire::RoutedT& routed, Instant now) {
  const BrokerId from = routed.path.front();
  if (const wire::MemoT* memo = routed.note.AsMemo()) {
    arrived_.push_back({{from, {}}, protocol::unpack<letters::LetterT>(memo->letter)});
    return;
  }
  const wire::ReceiptT& receipt = *routed.note.AsReceipt();
  if (receipt.to != services_.overlay.self().incarnation) return;
  for (auto at = outgoing_.lower_bound({from, {}});
       at != outgoing_.end() && at->first.broker() == from; ++at) {
    Outgoing& out = at->second;
    if (out.stream != receipt.stream || receipt.received > out.end()) continue;
    out.received = std::max(out.received, receipt.received);
    out.sent = std::max(out.sent, out.received);
    out.patience = first_patience;
    out.ask_at = out.sent == out.received
                     ? never
                     : now + 2 * services_.router.latency_to(from) + first_patience;
    if (receipt.missing && receipt.round == out.round) {
      ++out.round;
      out.sent = out.received;
    }
    if (2 * (out.received - out.base) < out.bytes.size()) continue;
    out.bytes = out.bytes.substr(out.received - out.base);
    out.base = out.received;
  }
}

/// Nothing is sent again on a timer, which would pile copies up on a slow link. The timer only
/// asks.
void Post::transmit(const Holder& to, Outgoing& out, Instant now) {
  const auto send_segment = [&](std::size_t size) {
    wire::PostT post{.path = out.path,
                     .from = services_.overlay.self().incarnation,
                     .to = to.run(),
                     .stream = out.stream,
                     .round = out.round,
                     .offset = out.sent};
    services_.forwarder.carry(post, ByteView(out.bytes).substr(out.sent - out.base, size),
                              post_flow, now);
    out.sent += size;
  };
  const std::uint64_t limit = std::min(out.end(), out.received + post_window);
  if (out.sent == limit && now < out.ask_at) return;
  if (now >= out.ask_at) {
    send_segment(0);
    out.ask_at = never;
  }
  while (out.sent < limit) send_segment(std::min(segment_size, limit - out.sent));
  if (out.ask_at != never || out.sent == out.received) return;
  out.patience = std::clamp(2 * out.patience, first_patience, longest_patience);
  out.ask_at = now + 2 * services_.router.latency_to(to.broker()) + out.patience;
}

void Post::advance(Instant now) {
  const overlay::Roster& roster = services_.overlay.roster();
  const bool rerouted =
      std::exchange(routes_, services_.router.version()) != services_.router.version();
  const auto has_ended = [&](const Holder& holder) {
    const wire::LinkStateT* record = roster.find(holder.broker());
    return record == nullptr || record->incarnation != holder.run();
  };
  if (rerouted) std::erase_if(incoming_, [&](const auto& entry) { return has_ended(entry.first); });
  std::erase_if(outgoing_, [&](const auto& entry) {
    return has_ended(entry.first) || roster.find(entry.first.broker())->forgotten;
  });
  for (auto& [to, out] : outgoing_) {
    if (rerouted || out.path.empty()) {
      const routing::Path old = std::exchange(out.path, services_.router.note_path(to.broker()));
      if (old != out.path && out.ask_at != never) out.ask_at = now;
    }
    transmit(to, out, now);
  }
  for (auto& [from, in] : incoming_) {
    if (now < in.receipt_at) continue;
    in.receipt_at = never;
    in.unreceipted = 0;
    services_.overlay.links().send_note(in.way_back, in.receipt);
  }
}

Instant Post::next_deadline() const {
  if (!arrived_.empty()) return {};
  Instant deadline = never;
  for (const auto& [to, out] : outgoing_) deadline = std::min(deadline, out.ask_at);
  for (const auto& [from, in] : incoming_) deadline = std::min(deadline, in.receipt_at);
  return deadline;
}

}  // namespace plait::broker::queries
