#include "overlay/transport/header_compression.hpp"

#include <doctest/doctest.h>

#include "overlay/transport/stream_packing.hpp"
#include "protocol/base/errors.hpp"
#include "protocol/base/random.hpp"
#include "transport/linked.hpp"

namespace plait::overlay {
namespace {

struct Ends {
  Bytes compress(const Bytes& frame, std::uint64_t series) {
    Bytes out;
    compressor.append(out, frame, series, now);
    return out;
  }
  Bytes expand(const Bytes& compressed) {
    Bytes frames;
    decompressor.expand(compressed, frames);
    return frames;
  }

  Instant now{1h};
  HeaderCompressor compressor;
  HeaderDecompressor decompressor;
};

}  // namespace

TEST_CASE_FIXTURE(Ends, "a template is used only once it is confirmed") {
  const Bytes lost = compress(numbered_frame(1), 7);
  compressor.take_defined();
  CHECK(expand(compress(numbered_frame(2), 7)) == numbered_frame(2));
  now += 1s;
  CHECK(expand(compress(numbered_frame(3), 7)) == numbered_frame(3));
  compressor.confirm(compressor.take_defined());
  const Bytes edits = compress(numbered_frame(4), 7);
  CHECK(edits.size() < 20);
  CHECK(expand(lost) == numbered_frame(1));
  CHECK(expand(edits) == numbered_frame(4));
}

TEST_CASE_FIXTURE(Ends,
                  "any headers of more series than the table holds come out as they went in") {
  protocol::Random random(1);
  for (int round = 0; round < 20'000; ++round) {
    const std::uint64_t series = random.below(random.chance(0.8) ? 20 : 3 * max_templates);
    Bytes filter(series % 7 == 0 ? 3000 + (series * 4) : 30, 'x');
    for (std::size_t edits = random.below(20); edits > 0; --edits)
      filter[random.below(filter.size())] = static_cast<char>(random.next());
    const Bytes frame = protocol::encode_frame(wire::SubscribeT{.filter = filter}, "body");
    const Bytes compressed = compress(frame, series);
    const Templates defined = compressor.take_defined();
    if (random.chance(0.1)) continue;
    REQUIRE((expand(compressed) == frame));
    compressor.confirm(defined);
    now += 10ms;
  }
}

TEST_CASE_FIXTURE(Ends, "a frame whose template has been forgotten is left out") {
  expand(compress(numbered_frame(1), 1));
  compressor.confirm(compressor.take_defined());
  const Bytes overtaken = compress(numbered_frame(2), 1);
  for (std::uint64_t series = 2; series < 2 + max_templates; ++series)
    expand(compress(numbered_frame(3), series));
  CHECK(expand(overtaken + compress(numbered_frame(4), 0)) == numbered_frame(4));
}

TEST_CASE_FIXTURE(Ends, "a few bytes cannot expand without bound") {
  const Bytes large = protocol::encode_frame(wire::SubscribeT{.filter = Bytes(8000, 'x')});
  expand(compress(large, 1));
  compressor.confirm(compressor.take_defined());
  Bytes many;
  for (int count = 0; count < 1000; ++count) many += compress(large, 1);
  CHECK_THROWS_AS(expand(many), protocol::WireError);
  CHECK_THROWS_AS(StreamUnpacker().unpack({.plain_size = 1U << 31}, "x"), protocol::WireError);
  CHECK_THROWS_AS(StreamUnpacker().unpack({.plain_size = 100}, "no zstd"), protocol::WireError);
}

}  // namespace plait::overlay
