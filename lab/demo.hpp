// The five-site demo: real brokers, and one feed from the UK to a filtered subscriber in Israel,
// sent on a topic for each routing policy. It measures, and its caller prints. Destroying it kills
// the brokers.
#pragma once

#include "lab/audit.hpp"
#include "lab/cluster.hpp"
#include "lab/demo_feed.hpp"
#include "lab/recorder.hpp"

namespace plait::lab {

/// Arrivals in a row that came by one path.
struct Stretch {
  std::vector<std::string> path;
  std::size_t count = 0;
  Duration median{};
  Duration slowest{};
};

std::vector<Stretch> stretches_of(std::span<const Arrival> arrivals);

class Demo {
 public:
  struct Result {
    std::string_view routing;
    /// Of the arrivals since the last results.
    std::vector<Stretch> stretches;
    /// These three count from the start.
    std::size_t wanted = 0;
    Audit audit;
    std::size_t gaps = 0;
  };

  /// Records a second.
  static constexpr int rate = 1000;

  /// Returns once the brokers have linked up, found the detour and confirmed the subscriptions.
  /// Throws std::runtime_error.
  Demo(const std::filesystem::path& executable, DemoFeed feed);

  [[nodiscard]] Cluster& cluster() { return cluster_; }

  /// Publishes the next records on every topic. It takes count / rate seconds.
  void publish(int count);
  /// Waits for what is under way; what takes over ten seconds counts as lost.
  std::vector<Result> results();
  /// The subscribers remember every arrival, so end them before publishing without end.
  void unsubscribe() { recorded_.clear(); }

 private:
  struct Recorded {
    Recorded(Client& client, std::string_view policy, const std::string& filter);

    std::string_view routing;
    Recorder recorder;
    std::size_t reported = 0;
  };

  DemoFeed feed_;
  Cluster cluster_;
  Client publisher_;
  Client subscriber_;
  std::deque<Recorded> recorded_;
  std::int64_t published_ = 0;
};

}  // namespace plait::lab
