// Made-up aircraft positions, the same for the same seed.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace plait::lab {

/// JSON objects with `ts` (Unix ms), `callsign`, `lat`, `lon`, `altitude` (feet), and the ICAO
/// codes `orig` and `dest`. A fleet shuttles between 32 airports, each about as busy as the next.
std::vector<std::string> generate_flights(std::size_t count, std::uint64_t seed);

}  // namespace plait::lab
