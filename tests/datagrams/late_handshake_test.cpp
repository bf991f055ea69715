// A handshake that outlasts OpenSSL's own retransmission timer, which runs on gettimeofday(2). This
// program replaces that function, so as to move the time on.
#include <sys/time.h>

#include "rig.hpp"

namespace {

std::chrono::seconds skipped_time{};

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int gettimeofday(timeval* time, void* /*zone*/) noexcept {
  using namespace std::chrono_literals;
  const auto now = std::chrono::system_clock::now().time_since_epoch() + skipped_time;
  *time = {.tv_sec = now / 1s, .tv_usec = now % 1s / 1us};
  return 0;
}

namespace plait::testing {

TEST_CASE_FIXTURE(ChannelRig, "a channel opens and stays open with hours between its datagrams") {
  relay.meddle([](const Bytes& datagram) {
    skipped_time += 2h;
    return std::vector{datagram};
  });
  open();
  probe();
  exchange(numbered_packets(20));
}

}  // namespace plait::testing
