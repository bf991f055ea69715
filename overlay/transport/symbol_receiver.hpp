// The receiving end of a link's hop-by-hop repair. It takes each source symbol once, recovers lost
// ones from repair symbols, and gives each group's frames as soon as the group is whole. Groups do
// not wait for each other, so a loss delays no other lane.
#pragma once

#include <bitset>

#include "overlay/transport/linear_code.hpp"
#include "overlay/transport/symbol_sender.hpp"

namespace plait::overlay {

class SymbolReceiver {
 public:
  /// Appends the encoded frames that the packet holds or completes. Throws WireError.
  void handle_packet(const Packet& packet, Bytes& frames);

  /// How many source symbols came from repair symbols.
  [[nodiscard]] std::uint64_t recovered() const { return recovered_; }

 private:
  /// Repair symbols may be overtaken by a few windows of later source symbols.
  static constexpr std::size_t symbols_kept = 4 * max_coding_window;

  struct Group {
    std::map<std::uint8_t, Bytes> pieces;
    std::size_t count = 0;
  };

  void extend_to(std::uint64_t end);
  /// Returns false for a repeat.
  bool accept(std::uint64_t id, ByteView symbol, Bytes& frames);
  void take_repair(const RepairSymbol& repair);

  /// One past the highest id that has been heard of.
  std::uint64_t end_ = 0;
  /// Both by id, modulo their sizes.
  std::bitset<symbol_window> seen_;
  std::vector<Bytes> recent_;
  /// The unfinished ones, by their first id.
  std::map<std::uint64_t, Group> groups_;
  RepairDecoder decoder_;
  HeaderDecompressor headers_;
  std::uint64_t recovered_ = 0;
};

}  // namespace plait::overlay
