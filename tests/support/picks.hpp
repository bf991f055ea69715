// Random choices for the body of a RapidCheck property. Each shrinks towards its first option.
#pragma once

#include <initializer_list>
#include <string>

#include <rapidcheck.h>

namespace plait::testing {

/// In [low, high], evenly from the first case on.
inline int pick_between(int low, int high) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(low, high + 1));
}

inline std::size_t pick_below(std::size_t bound) {
  return pick_between(0, static_cast<int>(bound) - 1);
}

inline bool one_in(int cases) {
  return pick_between(1, cases) == cases;
}

inline std::string pick(std::initializer_list<const char*> options) {
  return options.begin()[pick_below(options.size())];
}

}  // namespace plait::testing
