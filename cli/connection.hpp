// What the client commands share: which broker to use, and telling the user about the connection.
#pragma once

#include <plait/client.hpp>

#include "cli/arguments.hpp"

namespace plait::cli {

inline constexpr Option broker_option{
    "broker", "HOST:PORT", "Or several, with commas (default $PLAIT_BROKER, else 127.0.0.1:7400)"};
inline constexpr Option wait_option{"wait", "DURATION",
                                    "Keep trying for this long if no broker answers at the start"};

/// Each HOST:PORT of a comma-separated list. Throws InputError.
std::vector<std::string> parse_brokers(std::string_view list);

/// From the two options above. Lost and regained connections are reported on standard error.
ClientOptions client_options(const Arguments& arguments, std::string_view command);

}  // namespace plait::cli
