// A publisher and a subscriber that have nothing to do with the stranger: 200 small messages a
// second, each timed from when it was due.
#pragma once

#include <atomic>
#include <future>

#include "endpoint.hpp"
#include "protocol/base/histogram.hpp"

namespace plait::isolation {

class Bystander {
 public:
  struct Result {
    protocol::Histogram latency;
    std::uint64_t lost = 0;
  };

  /// Returns once a message has come through.
  Bystander(Door from, Door to, std::string topic);
  ~Bystander() { publishing_ = listening_ = false; }
  Bystander(const Bystander&) = delete;
  Bystander& operator=(const Bystander&) = delete;

  /// Stops, and waits for what is on its way.
  Result finish();

 private:
  void publish();
  void take(ByteView payload);

  std::string topic_;
  protocol::Histogram latency_;
  std::atomic<bool> reached_ = false;
  std::atomic<bool> publishing_ = true;
  std::atomic<bool> listening_ = true;
  std::atomic<std::uint64_t> sent_ = 0;
  std::atomic<std::uint64_t> received_ = 0;
  std::unique_ptr<Endpoint> subscriber_;
  std::unique_ptr<Endpoint> publisher_;
  std::future<void> listener_;
  std::future<void> sender_;
};

}  // namespace plait::isolation
