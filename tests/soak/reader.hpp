// An SDK subscription to streams of one kind of delivery, and the gaps that it may be given.
#pragma once

#include "record.hpp"

namespace plait::soak {

enum class Reading { all, filtered, replay };

class Reader : public Watch {
 public:
  /// Returns without waiting, so that many can be confirmed in one round trip.
  Reader(Sites& sites, Station& station, std::string_view pattern, const Streams& streams,
         Reading reading = Reading::all);

  /// Waits for the confirmation, from which on every message is owed.
  void confirm();
  [[nodiscard]] std::string lag() const override { return record_.lag(); }

 private:
  void take(const Message& message);
  void check_age(const Message& message) const;
  /// False if the docs allow no such gap now.
  bool accept(const Gap& gap);

  Sites& sites_;
  Station& station_;
  Delivery delivery_;
  Reading reading_;
  bool has_lost_session_ = false;
  /// What `expired` gaps have counted, less the messages that only they can stand for.
  std::int64_t expired_ = 0;
  Record record_;
  Subscription subscription_;
};

}  // namespace plait::soak
