#include "faults/stream.hpp"

#include <numeric>

namespace plait::faults {

Stream::Stream(Testbed& testbed, Load load)
    : publisher_(testbed.client('a')),
      subscriber_(testbed.client(testbed.last_site())),
      recorder_(subscriber_, load.topic),
      thread_([this, load](const std::stop_token& stop) { publish(stop, load); }) {}

void Stream::publish(const std::stop_token& stop, Load load) {
  const std::string payload(load.size, 'x');
  for (Instant due = std::chrono::steady_clock::now(); !stop.stop_requested();) {
    lab::publish_numbered(publisher_, load.topic, payload, published_);
    ++published_;
    std::this_thread::sleep_until(due += load.interval);
    stall_ = std::max<Duration>(stall_, std::chrono::steady_clock::now() - due);
  }
}

Route Stream::advance(std::int64_t count) {
  if (!recorder_.reaches(published_ + count)) throw std::runtime_error("the messages have stopped");
  const std::vector<std::string> path = recorder_.arrivals().back().path;
  return std::accumulate(path.begin(), path.end(), Route());
}

Stream::Result Stream::finish() {
  thread_ = {};
  std::vector<std::int64_t> wanted(published_);
  std::iota(wanted.begin(), wanted.end(), 0);
  // The audit names what is still missing.
  std::ignore = recorder_.reaches(published_ - 1);
  return {recorder_.arrivals(), lab::audit(wanted, recorder_.numbers()), recorder_.gaps().size(),
          stall_};
}

}  // namespace plait::faults
