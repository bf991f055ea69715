// The work of `plait sub` once its options are read: it subscribes, and then prints each message or
// runs a command for it.
#pragma once

#include <plait/client.hpp>

#include "protocol/base/time.hpp"

namespace plait::cli {

struct SubPlan {
  std::string pattern;
  /// Without handlers.
  SubscribeOptions options{};
  /// It ends after that many messages, or after that long without one.
  std::uint64_t count = 0;
  std::optional<Duration> idle{};
  bool json = false;
  /// Empty to print.
  std::string command{};
  /// The command's output answers a request.
  bool replies = false;
  bool shows_position = false;
};

/// Returns at the plan's end, on a stop signal, or when the output's reader has gone.
void follow_subscription(Client& client, const SubPlan& plan);

}  // namespace plait::cli
