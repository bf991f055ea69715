#include "query_layer/runtime/blocks.hpp"

#include <bit>

#include "protocol/base/ids.hpp"
#include "protocol/base/limits.hpp"

namespace plait::query_layer {
namespace {

constexpr std::size_t least_block = 1 * KiB;
constexpr std::size_t largest_block = 64 * KiB;
/// A cut comes about every 2 KiB after the least.
constexpr unsigned cut_bits = 11;
/// The loop handles all of a checkpoint's blocks in one turn, so beyond this size they grow with
/// it.
constexpr std::size_t state_of_small_blocks = 2 * MiB;
constexpr unsigned most_doublings = 7;

/// The top bits of the rolling hash depend on the last 64 bytes, and on no others.
std::size_t next_cut(ByteView bytes, unsigned doublings) {
  const std::size_t least = least_block << doublings;
  const std::size_t end = std::min(bytes.size(), std::max(largest_block, 6 * least));
  std::uint64_t rolling = 0;
  for (std::size_t at = least - 64; at < end; ++at) {
    const std::uint64_t spread = (static_cast<unsigned char>(bytes[at]) + 1U) * 0x9e3779b97f4a7c15;
    rolling = (rolling << 1U) + (spread ^ (spread >> 23U));
    if (at >= least && rolling >> (64 - cut_bits - doublings) == 0) return at + 1;
  }
  return end;
}

}  // namespace

Block::Block(Bytes content) : bytes(std::move(content)), hash(protocol::stable_hash(bytes)) {}

void append_blocks(Blocks& out, ByteView bytes) {
  const unsigned doublings = std::min(
      static_cast<unsigned>(std::bit_width(bytes.size() / state_of_small_blocks)), most_doublings);
  while (!bytes.empty()) {
    const std::size_t size = next_cut(bytes, doublings);
    out.push_back(std::make_shared<const Block>(Bytes(bytes.substr(0, size))));
    bytes.remove_prefix(size);
  }
}

Bytes joined(const Blocks& blocks) {
  Bytes bytes;
  bytes.reserve(size_of(blocks));
  for (const BlockPtr& block : blocks) bytes += block->bytes;
  return bytes;
}

std::size_t size_of(const Blocks& blocks) {
  std::size_t size = 0;
  for (const BlockPtr& block : blocks) size += block->bytes.size();
  return size;
}

}  // namespace plait::query_layer
