// A sliding-window linear code over GF(2^8), after RFC 8681. A repair symbol is a weighted sum of
// recent source symbols, and the receiver solves for those that it lacks by Gaussian elimination.
// The weights come from a Cauchy matrix. Symbols may differ in size: each is summed with its size
// in front, and as if zeros followed it.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "protocol/base/bytes.hpp"

namespace plait::overlay {

/// The most source symbols in one repair symbol.
inline constexpr std::size_t max_coding_window = 64;

/// Adds source symbol `id` to a repair symbol of that row, or takes it out again.
void add_to_repair(Bytes& repair, std::uint8_t row, std::uint64_t id, ByteView symbol);

class RepairDecoder {
 public:
  struct Recovered {
    std::uint64_t id;
    Bytes symbol;
  };

  /// `sum` is a repair symbol from which all but the `missing` symbols have been taken out.
  void add_repair(Bytes sum, std::uint8_t row, const std::vector<std::uint64_t>& missing);
  /// A source symbol has arrived after all.
  void add_source(std::uint64_t id, ByteView symbol);
  /// Gives up on the symbols below that one.
  void forget_below(std::uint64_t id);
  /// Throws WireError if the repair symbols contradict each other.
  std::vector<Recovered> take_recovered();

 private:
  struct Equation {
    std::map<std::uint64_t, std::uint8_t> weights;
    Bytes sum;

    void add(const Equation& other, std::uint8_t factor);
  };

  void insert(Equation equation);

  /// In reduced row echelon form, by each one's first unknown.
  std::map<std::uint64_t, Equation> equations_;
};

}  // namespace plait::overlay
