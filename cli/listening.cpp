#include "cli/listening.hpp"

#include <fmt/format.h>

#include "cli/output.hpp"
#include "cli/stop_signal.hpp"
#include "protocol/text.hpp"

namespace plait::cli {

bool told_to_stop() {
  return stop_requested() || output_closed();
}

bool await_confirmation(const Subscription& subscription) {
  while (!subscription.wait_confirmed(stop_check_interval)) {
    if (told_to_stop()) return false;
  }
  if (const std::vector<std::string> missed = subscription.unreachable(); !missed.empty()) {
    tell(protocol::printable(fmt::format("not reachable now: {}", fmt::join(missed, ", "))));
  }
  tell("subscribed");
  return true;
}

}  // namespace plait::cli
