#include "flood.hpp"

#include <iostream>
#include <sstream>

#include <fmt/format.h>

namespace plait::isolation {

void Flood::run(Duration length, std::size_t rate, std::size_t total) {
  const Duration interval = rate == 0 ? 0s : Duration(1s) * flood_size / rate;
  Bytes payload;
  Instant due = Clock::now();
  for (const Instant end = due + length; sent_ < total;) {
    const Instant now = Clock::now();
    if (now >= end) break;
    payload = std::to_string(sent_);
    payload.resize(flood_size, ' ');
    if (now >= due && publisher_->publish(topic(sent_), payload)) {
      ++sent_;
      due = std::max(due, now - 100ms) + interval;
    } else {
      publisher_->serve(1ms);
    }
  }
}

bool Flood::wait_until(const std::function<bool()>& done, Duration timeout) {
  return lab::eventually(
      [&] {
        publisher_->serve(0s);
        return done();
      },
      timeout);
}

Consumer::Consumer(Door door, Habit habit)
    : process_({{lab::own_executable(), "--consume", std::to_string(fmt::underlying(door.dialect)),
                 std::to_string(door.port), std::to_string(habit.pace),
                 std::to_string(habit.receive_maximum)}}) {
  if (!process_.prints("\n")) throw std::runtime_error("no consumer: " + process_.errors());
  // NATS confirms a subscription before its other servers know of it.
  if (door.dialect == Dialect::nats) std::this_thread::sleep_for(200ms);
}

Consumer::Report Consumer::report() const {
  std::istringstream lines(process_.output());
  Report last;
  for (Report next; lines >> next.unbroken >> next.received >> next.gaps >> next.cut_off;)
    last = next;
  return last;
}

void Consumer::serve(const std::vector<std::size_t>& numbers) {
  const Door door{static_cast<Dialect>(numbers.at(0)), static_cast<std::uint16_t>(numbers.at(1))};
  const Duration interval = numbers.at(2) == 0 ? 0s : Duration(1s) * flood_size / numbers.at(2);
  std::atomic<std::size_t> unbroken = 0;
  std::atomic<std::size_t> received = 0;
  Subscriber subscriber{{{std::string(flood_topic), ""}}};
  if (numbers.at(3) > 0)
    subscriber.connect_properties =
        testing::mqtt::receive_maximum(static_cast<unsigned>(numbers[3]));
  const auto endpoint = connect(door, subscriber, [&](ByteView payload) {
    if (received++ == unbroken && std::stoul(std::string(payload.substr(0, 12))) == unbroken)
      ++unbroken;
    if (interval > 0s) std::this_thread::sleep_for(interval);
  });
  const auto tell = [&](bool cut_off) {
    std::cout << fmt::format("{} {} {} {:d}\n", unbroken.load(), received.load(), endpoint->gaps(),
                             cut_off)
              << std::flush;
  };
  try {
    for (Instant tell_at; true; endpoint->serve(20ms)) {
      if (Clock::now() < tell_at) continue;
      tell_at = Clock::now() + 80ms;
      tell(false);
    }
  } catch (const std::runtime_error&) {
    tell(true);
  }
}

}  // namespace plait::isolation
