// The stranger's heavy flow: numbered messages of 1,000 bytes, and a subscriber that checks them in
// a process of its own, so that it can be stopped as a whole.
#pragma once

#include <atomic>

#include "endpoint.hpp"

namespace plait::isolation {

inline constexpr std::size_t flood_size = 1000;
inline constexpr std::string_view flood_topic = "x";

class Flood {
 public:
  explicit Flood(Door door) : publisher_(connect(door)) {}

  /// Goes on for that long, or until it has sent `total`. With a `rate`, in bytes a second, it does
  /// not make up for time in which it was held back.
  void run(Duration length, std::size_t rate = 0, std::size_t total = SIZE_MAX);
  /// Keeps the connection going meanwhile.
  bool wait_until(const std::function<bool()>& done, Duration timeout);
  [[nodiscard]] std::size_t sent() const { return sent_; }
  [[nodiscard]] double megabytes() const { return static_cast<double>(sent_ * flood_size) / 1e6; }

  /// The topic of each message, by its number.
  std::function<std::string(std::size_t)> topic = [](std::size_t) {
    return std::string(flood_topic);
  };

 private:
  std::unique_ptr<Endpoint> publisher_;
  std::size_t sent_ = 0;
};

struct Habit {
  /// Bytes a second; 0 for as fast as it can.
  std::size_t pace = 0;
  /// For MQTT; 0 for no limit.
  unsigned receive_maximum = 0;
};

class Consumer {
 public:
  struct Report {
    /// It has all before this one, in order.
    std::size_t unbroken = 0;
    std::size_t received = 0;
    std::size_t gaps = 0;
    bool cut_off = false;
  };

  /// Returns once it has subscribed.
  Consumer(Door door, Habit habit);

  void signal(int number) const { process_.signal(number); }
  /// At most a tenth of a second old.
  [[nodiscard]] Report report() const;

  /// What the process runs. `numbers` are those that the constructor gives it.
  static void serve(const std::vector<std::size_t>& numbers);

 private:
  lab::Process process_;
};

}  // namespace plait::isolation
