#include "qos/lanes/stripes.hpp"

#include <doctest/doctest.h>

#include "batches.hpp"

namespace plait::qos {

TEST_CASE("all stripes but any one make the batch") {
  for (const std::size_t messages : {1, 7}) {
    const Arrival arrival = arrival_of(1, messages);
    Bytes records;
    arrival.batch->append_records(records, arrival.wanted);
    for (std::uint8_t count = 2; count < 8; ++count) {
      for (std::uint8_t lost = 0; lost <= count; ++lost) {
        StripeAssembler assembler(MiB);
        protocol::BatchPtr whole;
        for (std::uint8_t index = 0; index <= count; ++index) {
          if (index == lost) continue;
          REQUIRE(whole == nullptr);
          wire::DataT header;
          const Bytes stripe = cut_stripe(*arrival.batch, arrival.wanted, count, index, header);
          whole = assembler.add(5, header, arrival.wanted, stripe);
        }
        REQUIRE(whole != nullptr);
        Bytes again;
        whole->append_records(again, arrival.wanted);
        CHECK(again == records);
        CHECK(whole->provenance().publisher() == arrival.batch->provenance().publisher());
      }
    }
  }
}

TEST_CASE("unfinished stripes are bounded, and the oldest are kept") {
  const Arrival arrival = arrival_of(1);
  StripeAssembler assembler(10 * KiB);
  const auto add = [&](std::uint64_t sequence, std::uint8_t index) {
    wire::DataT header;
    const Bytes stripe = cut_stripe(*arrival.batch, arrival.wanted, 2, index, header);
    return assembler.add(sequence, header, arrival.wanted, stripe) != nullptr;
  };
  for (std::uint64_t sequence = 0; sequence < 1000; ++sequence) add(sequence, 0);
  CHECK_FALSE(add(999, 1));
  CHECK(add(0, 1));
}

}  // namespace plait::qos
