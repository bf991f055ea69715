// The receiving end of a control stream, while its sender's link-state record is a stale one.
#include "qos/control/control_stream.hpp"

#include <doctest/doctest.h>

#include "lone_overlay.hpp"
#include "protocol/wire/packing.hpp"

namespace plait::qos {
namespace {

using Tickets = std::vector<std::uint64_t>;

struct Receiver : testing::LoneOverlay {
  static constexpr Incarnation live{1};

  Receiver() {
    handlers.on<control::SettledT>(
        [this](auto& settled, auto&, Now) { tickets.push_back(settled.ticket); });
    for (std::uint64_t ticket = 1; ticket <= 3; ++ticket) {
      control::MessageT message;
      message.content.Set(control::SettledT{.ticket = ticket});
      const Bytes packed = protocol::pack(message);
      protocol::store(bytes, static_cast<std::uint32_t>(packed.size()));
      bytes += packed;
    }
    hear_of(live);
  }

  void hear_of(Incarnation incarnation) {
    wire::LinkStateT record{.name = "z"};
    record.incarnation = incarnation;
    record.generation = ++generation;
    REQUIRE(overlay.link_state().offer(record, now.steady));
    router.advance(now.steady);
    stream.advance(now.steady);
  }
  /// The arguments count halves of a message.
  void take(std::size_t from, std::size_t until, std::size_t first) {
    const std::size_t half = bytes.size() / 6;
    const Bytes frame = protocol::encode_frame(
        wire::ControlSegmentT{.path = {protocol::broker_id("z"), overlay.self().id},
                              .from = live,
                              .to = overlay.self().incarnation,
                              .stream = 1,
                              .offset = from * half,
                              .first = first * half},
        ByteView(bytes).substr(from * half, (until - from) * half));
    stream.handle_segment(protocol::decode_frame(frame), now.steady);
    stream.deliver(handlers, now);
  }

  Counters counters;
  FlowMeter meter{{}, now.steady};
  Memory memory{1024 * MiB};
  Forwarder forwarder{{}, overlay, connections, router, meter, memory, counters};
  ControlStream stream{overlay, router, forwarder, counters};
  ControlStream::Handlers handlers;
  Bytes bytes;
  Tickets tickets;
  std::uint32_t generation = 0;
};

}  // namespace

TEST_CASE_FIXTURE(Receiver, "a stale record does not make a control message arrive twice") {
  take(0, 2, 0);
  hear_of(Incarnation{2});
  hear_of(live);
  take(0, 6, 0);
  CHECK(tickets == Tickets{1, 2, 3});
}

TEST_CASE_FIXTURE(Receiver, "a control stream that is forgotten goes on at a whole message") {
  take(0, 3, 0);
  now.steady += 1h;
  hear_of(Incarnation{2});
  hear_of(live);
  take(3, 6, 2);
  CHECK(tickets == Tickets{1});
  take(2, 6, 2);
  CHECK(tickets == Tickets{1, 2, 3});
}

}  // namespace plait::qos
