#include <doctest/doctest.h>

#include "overlay/transport/linear_code.hpp"
#include "overlay/transport/loss_meter.hpp"
#include "overlay/transport/packet.hpp"
#include "overlay/transport/redundancy.hpp"
#include "protocol/base/random.hpp"

namespace plait::overlay {

TEST_CASE("as many repair symbols as there are losses in a window recover them all") {
  protocol::Random random(1);
  for (int round = 0; round < 200; ++round) {
    const std::uint64_t first = random.below(1000);
    std::map<std::uint64_t, Bytes> lost;
    for (std::size_t count = 1 + random.below(12); lost.size() < count;) {
      Bytes& symbol = lost[first + random.below(max_coding_window)];
      for (symbol.resize(1 + random.below(max_symbol_size)); char& byte : symbol)
        byte = static_cast<char>(random.next());
    }
    std::vector<std::uint64_t> missing;
    missing.reserve(lost.size());
    for (const auto& [id, symbol] : lost) missing.push_back(id);

    // The last of them may turn up by itself instead.
    const bool turns_up = lost.size() > 1 && random.chance(0.5);
    RepairDecoder decoder;
    auto row = static_cast<std::uint8_t>(random.next());
    for (std::size_t repairs = turns_up ? 1 : 0; repairs < lost.size(); ++repairs, ++row) {
      REQUIRE(decoder.take_recovered().empty());
      Bytes sum;
      for (const auto& [id, symbol] : lost) add_to_repair(sum, row, id, symbol);
      decoder.add_repair(sum, row, missing);
    }
    if (turns_up) decoder.add_source(lost.rbegin()->first, lost.rbegin()->second);
    std::map<std::uint64_t, Bytes> recovered;
    for (const auto& [id, symbol] : decoder.take_recovered()) recovered[id] = symbol;
    REQUIRE((recovered == lost));
  }
}

TEST_CASE("repair grows with loss and its runs, and is spared where there is time to resend") {
  CHECK(repairs_needed(12, {}) == 0);
  CHECK(repairs_needed(12, {.loss = 0.01}) == 2);
  CHECK(repairs_needed(12, {.loss = 0.05}) == 5);
  CHECK(repairs_needed(12, {.loss = 0.02, .persistence = 0.7}) == 12);
  CHECK(repairs_needed(12, {.loss = 0.01, .other_chances = 2}) == 0);
  CHECK(repairs_needed(1, {.loss = 0.9}) == 2);
}

TEST_CASE("a loss meter tells single losses from runs, and ignores an outage") {
  const auto measure = [](int period, int run) {
    LossMeter meter;
    for (int number = 0; number <= 4000; ++number)
      meter.add(Instant(1h + number * 5ms), number % period >= period - run);
    return meter;
  };
  CHECK(measure(20, 1).loss() == doctest::Approx(0.05).epsilon(0.005));
  CHECK(measure(20, 1).persistence() == 0);
  CHECK(measure(80, 4).loss() == doctest::Approx(0.05).epsilon(0.005));
  CHECK(measure(80, 4).persistence() == doctest::Approx(0.75).epsilon(0.02));
  CHECK(measure(1000, 100).loss() == 0);
}

TEST_CASE("a packet's reader skips the chunks of a later release") {
  Bytes encoded =
      encode_packet({.number = 7, .answer_within = 25ms, .source = SourceSymbol{9, "symbol"}});
  encoded.insert(3, "\x40\x03new");
  const Packet packet = decode_packet(encoded);
  CHECK(packet.number == 7);
  CHECK(packet.answer_within == 24'500us);
  CHECK(packet.source.value_or(SourceSymbol{}).bytes == "symbol");
}

}  // namespace plait::overlay
