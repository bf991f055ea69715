// What the commands that print a subscription have in common.
#pragma once

#include <plait/subscription.hpp>

#include "protocol/time.hpp"

namespace plait::cli {

/// How soon a signal or a closed pipe is noticed while no message comes.
inline constexpr Duration stop_check_interval = 100ms;

bool told_to_stop();

/// Says "subscribed" on standard error, or returns false if told to stop first.
bool await_confirmation(const Subscription& subscription);

}  // namespace plait::cli
