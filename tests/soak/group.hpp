// A shared group whose publishers and members are at no broker while it is killed, so that each
// message is owed to exactly one member.
#pragma once

#include <set>

#include "stream.hpp"
#include "watch.hpp"

namespace plait::soak {

class Group : public Watch {
 public:
  /// It needs a member without a filter before the streams begin.
  Group(Sites& sites, std::string pattern, const Streams& streams);

  /// A member for as long as the subscription lasts. With `filtered` it takes `low_keys`.
  Subscription join(Station& station, bool filtered);
  [[nodiscard]] std::string lag() const override;

 private:
  struct Tally {
    const Stream* stream;
    /// All below this have been handled, and so have those in `ahead`.
    std::int64_t next = 0;
    std::set<std::int64_t> ahead{};
  };

  void take(const Message& message, bool filtered);

  Sites& sites_;
  std::string pattern_;
  mutable std::mutex mutex_;
  std::map<std::string, Tally> tallies_;
};

}  // namespace plait::soak
