#include "faults/cases.hpp"

#include <fmt/format.h>

#include "faults/stream.hpp"

namespace plait::faults {
namespace {

using std::this_thread::sleep_for;

constexpr Duration warm_up = 1500ms;
constexpr Duration outage = 2s;
constexpr lab::Shape slow{100ms};
constexpr lab::Shape narrow{.delay = 10ms, .rate = {10'000'000}};
constexpr lab::Shape buffered{.delay = narrow.delay, .rate = narrow.rate, .queue = 100ms};

bool sends_copies(const Setup& setup) {
  return setup.routing == "multipath" || setup.routing == "adaptive";
}

/// Times the messages that are published while `trouble` runs. It gets the route in use.
Finding measure(Testbed& testbed, const Setup& setup,
                const std::function<void(const Route&)>& trouble) {
  Stream stream(testbed);
  sleep_for(warm_up);
  const Route before = testbed.route();
  // Those still on their way are hit too.
  const std::int64_t first = stream.published() - setup.budget / Load{}.interval;
  trouble(before);
  const Route after = testbed.route();
  Stream::Result result = stream.finish();
  std::erase_if(result.arrivals, [&](const lab::Arrival& each) { return each.number < first; });
  const lab::Punctuality punctuality = lab::punctuality_of(result.arrivals, setup.budget);
  return {.punctuality = punctuality,
          .longest_late_run = punctuality.longest_late_run * Load{}.interval,
          .intact = result.intact(),
          .remark = fmt::format("machine stalled {} ms; route {}, then {}", result.stall / 1ms,
                                before, after)};
}

using Fault = void (*)(Testbed&, const Route&);

void slow_last_link(Testbed& testbed, const Route& route) {
  testbed.link(route.at(route.size() - 2), 'e').set_shape(slow);
}

void cut_last_link(Testbed& testbed, const Route& route) {
  testbed.link(route.at(route.size() - 2), 'e').cut();
}

void kill_relay(Testbed& testbed, const Route& route) {
  if (route.size() < 3) throw std::runtime_error("the route in use has no relay");
  testbed.broker(route[1]).kill();
}

auto lasting(Fault fault) {
  return [fault](Testbed& testbed, const Setup& setup) {
    Finding finding = measure(testbed, setup, [&](const Route& route) {
      fault(testbed, route);
      sleep_for(outage);
    });
    if (setup.routing != "best") {
      finding.target_met = finding.longest_late_run <= (sends_copies(setup) ? 5ms : 60ms);
    }
    return finding;
  };
}

Finding lose_packets(Testbed& testbed, const Setup& setup) {
  PacketLink& direct = testbed.packet_link('a', 'e');
  Finding finding = measure(testbed, setup, [&](const Route& /*route*/) {
    direct.set_shape({.delay = setup.direct.delay, .loss = 0.02});
    sleep_for(25s);
  });
  finding.remark += fmt::format("; {} packets dropped", direct.dropped());
  if (sends_copies(setup)) finding.target_met = finding.punctuality.share() >= 0.999;
  return finding;
}

Finding saturate(Testbed& testbed, const Setup& setup) {
  constexpr Duration span = 4s;
  const Link& direct = testbed.link('a', 'e');
  std::optional<Stream> bulk;
  std::uint64_t carried = 0;
  Finding finding = measure(testbed, setup, [&](const Route& /*route*/) {
    // 12 Mbit/s.
    bulk.emplace(testbed, Load{.topic = bulk_topic, .size = MiB, .interval = 700ms});
    const std::uint64_t before = direct.bytes()[0];
    sleep_for(span);
    carried = direct.bytes()[0] - before;
  });
  finding.intact = bulk->finish().intact() && finding.intact;
  finding.remark += fmt::format("; the link carried {:.1f} Mbit/s",
                                8e-6 * static_cast<double>(carried) / protocol::to_seconds(span));
  finding.target_met = finding.punctuality.share() >= (setup.rate_declared ? 0.999 : 0.99);
  return finding;
}

/// `place` is the broker's on the route.
auto pausing(std::size_t place) {
  return [place](Testbed& testbed, const Setup& setup) {
    bool back = false;
    Finding finding = measure(testbed, setup, [&](const Route& route) {
      lab::BrokerProcess& broker = testbed.broker(route.at(place));
      broker.pause();
      sleep_for(200ms);
      broker.resume();
      sleep_for(outage);
      back = lab::eventually([&] { return testbed.route() == route; }, 10s);
    });
    finding.target_met = back;
    return finding;
  };
}

}  // namespace

std::vector<Case> all_cases() {
  const Setup relayed{.direct = slow};
  const Setup packets{.medium = Medium::packets};
  // Under `direct` the budgeted messages cannot dodge the crowded link.
  const std::vector<std::string> crowded{"direct", "adaptive"};
  const std::vector<std::string> usual{"adaptive"};
  return {
      {"slow", "the direct link jumps to 100 ms", {}, lasting(slow_last_link)},
      {"silent", "the direct link goes silent", {}, lasting(cut_last_link)},
      {"kill", "the direct link takes 100 ms, and the relay in use is killed", relayed,
       lasting(kill_relay)},
      {"silent-far", "the direct link takes 100 ms, and the second hop goes silent", relayed,
       lasting(cut_last_link)},
      {"drop", "the direct link drops every packet", packets, lasting(cut_last_link)},
      {"loss", "the direct link drops 2% of its packets each way, for 25 s", packets, lose_packets},
      {"bulk",
       "1 MiB messages saturate the direct link's 10 Mbit/s",
       {.direct = narrow},
       saturate,
       crowded},
      {"bulk-packets",
       "as bulk, with TCP end to end and a 100 ms buffer",
       {.medium = Medium::packets, .direct = buffered},
       saturate,
       crowded},
      {"bulk-unset",
       "as bulk-packets, with no `bandwidth` set",
       {.medium = Medium::packets, .direct = buffered, .rate_declared = false},
       saturate,
       crowded},

      {"pause-origin", "the publisher's broker stops for 200 ms", relayed, pausing(0), usual},
      {"pause-relay", "the relay in use stops for 200 ms", relayed, pausing(1)},
      {"pause-end", "the subscriber's broker stops for 200 ms", relayed, pausing(2), usual},
  };
}

}  // namespace plait::faults
