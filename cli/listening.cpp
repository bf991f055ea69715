#include "cli/listening.hpp"

#include <fmt/ranges.h>

#include "cli/output.hpp"
#include "cli/stop_signal.hpp"
#include "protocol/base/text.hpp"
#include "protocol/moment.hpp"
#include "protocol/position.hpp"

namespace plait::cli {

std::string moment_in(const Arguments& arguments, std::string_view option) {
  if (!arguments.has(option)) return {};
  return arguments.parsed(option, [&](const std::string& text) {
    if (auto time = protocol::resolve_moment(text, std::chrono::system_clock::now()))
      return *std::move(time);
    if (option == from_option.name) {
      std::ignore = protocol::Position::parse(text);
    } else {
      std::ignore = protocol::parse_time(text);
    }
    return text;
  });
}

bool told_to_stop() {
  return stop_requested() || output_closed();
}

void tell_gap(const Gap& gap) {
  tell((gap.cause == GapCause::unreachable ? "waiting: " : "gap: ") +
       protocol::printable(to_string(gap)));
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
