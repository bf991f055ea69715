#include "overlay/transport/symbol_receiver.hpp"

#include "overlay/transport/varint.hpp"

namespace plait::overlay {

void SymbolReceiver::handle_packet(const Packet& packet, Bytes& frames) {
  headers_.expand(packet.notes, frames);
  if (packet.source) {
    const std::uint64_t id = expand_number(packet.source->id, end_);
    if (!accept(id, packet.source->bytes, frames)) return;
    decoder_.add_source(id, packet.source->bytes);
  } else if (packet.repair) {
    take_repair(*packet.repair);
  }
  for (const auto& [id, symbol] : decoder_.take_recovered())
    recovered_ += accept(id, symbol, frames) ? 1 : 0;
}

void SymbolReceiver::extend_to(std::uint64_t end) {
  if (end <= end_) return;
  recent_.resize(symbols_kept);
  const auto back = [end](std::uint64_t count) { return end - std::min(end, count); };
  for (end_ = std::max(end_, back(symbol_window)); end_ < end; ++end_)
    seen_.reset(end_ % symbol_window);
  decoder_.forget_below(back(symbols_kept));
  groups_.erase(groups_.begin(), groups_.lower_bound(back(symbol_window + last_of_group)));
}

bool SymbolReceiver::accept(std::uint64_t id, ByteView symbol, Bytes& frames) {
  extend_to(id + 1);
  if (id + symbol_window < end_ || seen_.test(id % symbol_window)) return false;
  seen_.set(id % symbol_window);
  if (id + symbols_kept >= end_) recent_[id % symbols_kept] = symbol;

  ByteReader reader(symbol);
  const auto place = reader.fixed<std::uint8_t>();
  if (place == last_of_group) {
    headers_.expand(reader.rest(), frames);
    return true;
  }
  const auto index = static_cast<std::uint8_t>(place & ~last_of_group);
  if (index > id) throw protocol::WireError("a symbol is in no group");
  Group& group = groups_[id - index];
  group.pieces[index] = reader.rest();
  if (index != place) group.count = index + 1U;
  if (group.pieces.size() != group.count) return true;
  Bytes whole;
  for (const auto& [at, piece] : group.pieces) whole += piece;
  groups_.erase(id - index);
  headers_.expand(whole, frames);
  return true;
}

void SymbolReceiver::take_repair(const RepairSymbol& repair) {
  if (repair.count == 0 || repair.count > max_coding_window)
    throw protocol::WireError("a repair symbol has an impossible window");
  const std::uint64_t first = expand_number(repair.first, end_);
  const std::uint64_t end = first + repair.count;
  extend_to(end);
  if (first + symbols_kept < end_) return;
  std::vector<std::uint64_t> missing;
  for (std::uint64_t id = first; id < end; ++id) {
    if (!seen_.test(id % symbol_window)) missing.push_back(id);
  }
  if (missing.empty()) return;
  Bytes sum(repair.bytes);
  for (std::uint64_t id = first; id < end; ++id) {
    if (seen_.test(id % symbol_window))
      add_to_repair(sum, repair.row, id, recent_[id % symbols_kept]);
  }
  decoder_.add_repair(std::move(sum), repair.row, missing);
}

}  // namespace plait::overlay
