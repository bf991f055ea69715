#include "wide_area.hpp"

namespace plait::testing {
namespace {

class FourPaths : public WideArea {
 public:
  /// Bytes on the origin's links, outwards, for each byte of payload.
  double stream_from_origin(Duration length) {
    const auto sent = [&] {
      std::uint64_t bytes = 0;
      for (const char to : {'b', 'c', 'd', 'e'})
        bytes += channel(at('a'), at(to)).traffic.wire_bytes();
      return bytes;
    };
    const std::uint64_t before = sent();
    CHECK(stream(length, 4 * KiB).on_time == 1);
    return static_cast<double>(sent() - before) / static_cast<double>(length / spacing * 4 * KiB);
  }

  std::size_t paths() {
    return ask('a', "route", {"topic", "t", "to", "b"}).at("paths").as_array().size();
  }
};

constexpr auto coded = [] {
  return qos::Policy{.routing = qos::RoutingMode::coded, .budget = 50ms};
};

}  // namespace

TEST_CASE("coded loses any one of four paths with no late message, for half the payload again") {
  for (const char relay : {'b', 'c', 'd', 'e'}) {
    CAPTURE(relay);
    FourPaths mesh;
    mesh.open_mesh({.delay = 15ms}, coded());
    mesh.stream(1s, 4 * KiB);
    CHECK(mesh.stream_from_origin(3s) <= 1.5);
    CHECK(mesh.paths() == 4);
    mesh.after(100ms, [&] {
      relay == 'e' ? mesh.at(relay).crash() : mesh.cut(mesh.at('a'), mesh.at(relay));
    });
    CHECK(mesh.stream_from_origin(6s) <= 1.5);
    CHECK(mesh.paths() == 3);
  }
}

TEST_CASE_FIXTURE(FourPaths, "coded survives a second failure, and takes its paths back") {
  open_mesh({.delay = 15ms}, coded());
  stream(1s, 4 * KiB);
  cut(at('a'), at('c'));
  stream(2s, 4 * KiB);
  cut(at('a'), at('b'));
  CHECK(stream(2s, 4 * KiB).late_until < 150ms);
  heal(at('a'), at('b'));
  heal(at('a'), at('c'));
  stream(10s, 4 * KiB);
  CHECK(paths() == 4);
}

TEST_CASE_FIXTURE(FourPaths,
                  "coded holds a budget under loss on every link, with messages of any size") {
  open_mesh({.delay = 15ms, .loss = 0.02}, coded());
  stream(5s, 4 * KiB);
  CHECK(stream(10s, 4 * KiB).on_time >= 0.998);
  stream(1s, 1);
  stream(1s, 700'000, 500ms);
}

TEST_CASE_FIXTURE(FourPaths, "coded sends one copy where too few paths share nothing") {
  open({"ac", "ad", "ae", "cf", "df", "ef", "fb"}, {.delay = 5ms}, coded());
  CHECK(stream(1s, 4 * KiB).on_time == 1);
  CHECK(paths() == 2);
}

TEST_CASE_FIXTURE(FourPaths, "adaptive stripes large messages, and copies small ones") {
  open_mesh({.delay = 15ms}, {.budget = 50ms});
  stream(1s, 20'000, 50ms);
  const double striped = stream(2s, 20'000, 50ms).bytes;
  CHECK(paths() == 4);
  CHECK(striped < 2.9);
  stream(2s);
  CHECK(paths() == 2);
}

}  // namespace plait::testing
