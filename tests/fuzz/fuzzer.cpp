// The entry points of libFuzzer, for scripts/fuzz.
#include <algorithm>
#include <cstdlib>
#include <fstream>

#include <fmt/format.h>

#include "targets.hpp"

namespace {

const plait::testing::FuzzTarget* chosen = nullptr;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  using namespace plait::testing;
  const char* name = std::getenv("PLAIT_FUZZ_TARGET");
  chosen = std::ranges::find(fuzz_targets, name != nullptr ? name : "", &FuzzTarget::name);
  if (chosen == fuzz_targets.end()) {
    fmt::print(stderr, "Set PLAIT_FUZZ_TARGET to mqtt, native, filter or datagram.\n");
    std::exit(2);
  }
  if (const char* corpus = std::getenv("PLAIT_FUZZ_CORPUS")) {
    int number = 0;
    for (const plait::Bytes& seed : chosen->seeds()) {
      std::ofstream(fmt::format("{}/seed-{}", corpus, ++number), std::ios::binary) << seed;
    }
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  chosen->run({data, size});
  return 0;
}
// NOLINTEND(readability-identifier-naming)
