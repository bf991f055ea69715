// One subscription's record of all its streams, held against the promises as messages arrive.
// Safe from any thread.
#pragma once

#include "stream.hpp"
#include "watch.hpp"

namespace plait::soak {

class Record : public Watch {
 public:
  struct Arrival {
    const Stream* stream;
    /// The messages before it that a gap stands for.
    std::int64_t excused;
  };

  enum class Leeway {
    none,
    repeats,
    /// A subscription that is being made again reports its holes once it is confirmed.
    late_gap
  };

  /// With `filtered` it expects the messages that pass `low_keys`.
  Record(Ledger& ledger, std::string name, const Streams& streams, bool filtered);

  /// The subscription is confirmed, or is about to replay everything.
  void owe_from_now();
  void owe_all();
  /// Nothing for a repeat or a breach.
  std::optional<Arrival> take(std::string_view topic, std::string_view payload, Leeway leeway);
  /// Lets the streams that a gap may stand for skip messages, once.
  void excuse(const std::function<bool(const Stream&)>& is_touched);
  void note_lost_session();
  void breach(std::string_view what) const;
  [[nodiscard]] std::string lag() const override;

 private:
  Ledger& ledger_;
  std::string name_;
  mutable std::mutex mutex_;
  std::map<std::string, Trail, std::less<>> trails_;
};

}  // namespace plait::soak
