#include "overlay/transport/linear_code.hpp"

#include <algorithm>
#include <array>

#include <isa-l/erasure_code.h>

#include "overlay/transport/varint.hpp"

namespace plait::overlay {
namespace {

/// Rows and columns take their elements from different halves of the field.
std::uint8_t weight_of(std::uint8_t row, std::uint64_t id) {
  return gf_inv(static_cast<std::uint8_t>(0x80 | ((row ^ id) & 0x7F)));
}

/// Adds `factor` times `bytes` to `sum`, from `offset` on.
void multiply_add(Bytes& sum, std::size_t offset, ByteView bytes, std::uint8_t factor) {
  sum.resize(std::max(sum.size(), offset + bytes.size()));
  std::array<unsigned char, 32> table{};
  ec_init_tables(1, 1, &factor, table.data());
  auto* target = reinterpret_cast<unsigned char*>(sum.data() + offset);
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): ISA-L only reads it.
  auto* source = reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data()));
  ec_encode_data_update(static_cast<int>(bytes.size()), 1, 1, 0, table.data(), source, &target);
}

void add_symbol(Bytes& sum, ByteView symbol, std::uint8_t factor) {
  Bytes size;
  protocol::store(size, static_cast<std::uint16_t>(symbol.size()));
  multiply_add(sum, 0, size, factor);
  multiply_add(sum, size.size(), symbol, factor);
}

}  // namespace

void add_to_repair(Bytes& repair, std::uint8_t row, std::uint64_t id, ByteView symbol) {
  add_symbol(repair, symbol, weight_of(row, id));
}

void RepairDecoder::Equation::add(const Equation& other, std::uint8_t factor) {
  for (const auto& [id, weight] : other.weights) {
    if ((weights[id] ^= gf_mul(weight, factor)) == 0) weights.erase(id);
  }
  multiply_add(sum, 0, other.sum, factor);
}

void RepairDecoder::add_repair(Bytes sum, std::uint8_t row,
                               const std::vector<std::uint64_t>& missing) {
  Equation equation{.sum = std::move(sum)};
  for (const std::uint64_t id : missing) equation.weights[id] = weight_of(row, id);
  insert(std::move(equation));
}

void RepairDecoder::add_source(std::uint64_t id, ByteView symbol) {
  const auto needs_it = [&](const auto& entry) { return entry.second.weights.contains(id); };
  if (std::ranges::none_of(equations_, needs_it)) return;
  Equation known{.weights = {{id, 1}}};
  add_symbol(known.sum, symbol, 1);
  insert(std::move(known));
}

void RepairDecoder::insert(Equation equation) {
  for (const auto& [pivot, other] : equations_) {
    if (const auto found = equation.weights.find(pivot); found != equation.weights.end())
      equation.add(other, found->second);
  }
  if (equation.weights.empty()) return;
  const auto [pivot, weight] = *equation.weights.begin();
  Equation normal;
  normal.add(equation, gf_inv(weight));
  for (auto& [first, other] : equations_) {
    if (const auto found = other.weights.find(pivot); found != other.weights.end())
      other.add(normal, found->second);
  }
  equations_.emplace(pivot, std::move(normal));
}

void RepairDecoder::forget_below(std::uint64_t id) {
  equations_.erase(equations_.begin(), equations_.lower_bound(id));
}

std::vector<RepairDecoder::Recovered> RepairDecoder::take_recovered() {
  std::vector<Recovered> recovered;
  std::erase_if(equations_, [&](const auto& entry) {
    if (entry.second.weights.size() > 1) return false;
    ByteReader reader(entry.second.sum);
    recovered.push_back({entry.first, Bytes(reader.take(reader.fixed<std::uint16_t>()))});
    return true;
  });
  return recovered;
}

}  // namespace plait::overlay
