// How much repair to send ahead: the least with which hardly any source symbol is late.
//
// A lost symbol is taken to be late if, within its slack, as many further packets are lost as there
// are repair symbols, whether singly (a binomial tail) or in one run (a geometric one), and every
// resending that the slack has room for fails too.
#pragma once

#include <cstddef>

namespace plait::overlay {

struct Risks {
  /// The share of packets lost, and the chance that a loss is followed by another.
  double loss = 0;
  double persistence = 0;
  /// How many further chances a symbol has without any repair ahead.
  int other_chances = 0;
};

/// For so many source symbols within one slack. It is never more than their number, or than two.
std::size_t repairs_needed(std::size_t sources, const Risks& risks);

}  // namespace plait::overlay
