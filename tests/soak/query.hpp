// A named, windowed query over streams that keep in step, with a subscriber that works out each
// row for itself.
#pragma once

#include "stream.hpp"
#include "watch.hpp"

namespace plait::soak {

class Query : public Watch {
 public:
  /// `user` has to stay at a spared broker. Without `on` the query places itself.
  Query(Sites& sites, Station& user, std::string name, std::string_view pattern, Streams streams,
        std::string_view on = {});

  /// It lags too until it gives whole windows, and while it could not survive a failure.
  [[nodiscard]] std::string lag() const override;
  void drop();

 private:
  void take(std::string_view text);
  [[nodiscard]] bool is_protected() const;
  /// Any broker that dies may have had input, for all that the query knows, unless that is durable.
  [[nodiscard]] bool may_doubt_input() const;
  void breach(std::string_view what) const;

  Sites& sites_;
  Station& user_;
  std::string name_;
  Streams streams_;
  mutable std::mutex mutex_;
  /// For each key, from its first whole window on: the query starts in the middle of the streams.
  std::map<std::int64_t, std::int64_t> next_window_;
  Subscription results_;
};

}  // namespace plait::soak
