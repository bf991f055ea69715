#include "overlay/transport/redundancy.hpp"

#include <algorithm>
#include <cmath>

namespace plait::overlay {
namespace {

/// The share of symbols that may be late. Each holds up a few messages behind it.
constexpr double tolerated_risk = 1e-4;
/// Another chance takes about this many packets to get through, counting the request for it.
constexpr double packets_in_a_chance = 5;

/// The chance that at least `least` of `packets` are lost.
double binomial_tail(std::size_t least, std::size_t packets, double loss) {
  double exactly = std::pow(1 - loss, packets);
  double tail = 1;
  for (std::size_t lost = 0; lost < least; ++lost) {
    tail -= exactly;
    exactly *=
        static_cast<double>(packets - lost) / static_cast<double>(lost + 1) * loss / (1 - loss);
  }
  return tail;
}

}  // namespace

std::size_t repairs_needed(std::size_t sources, const Risks& risks) {
  const double loss = std::min(risks.loss, 0.5);
  const double exposure =
      loss * std::pow(std::min(1.0, packets_in_a_chance * loss), risks.other_chances);
  const std::size_t most = std::max<std::size_t>(sources, 2);
  std::size_t repairs = 0;
  for (; repairs < most; ++repairs) {
    const double beaten = std::max(binomial_tail(repairs, sources + repairs - 1, loss),
                                   std::pow(risks.persistence, repairs));
    if (exposure * beaten <= tolerated_risk) break;
  }
  return repairs;
}

}  // namespace plait::overlay
