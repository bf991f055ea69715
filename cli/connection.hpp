// What the client commands share: which broker to use and as whom, and telling the user about the
// connection.
#pragma once

#include <plait/client.hpp>

#include "cli/arguments.hpp"

namespace plait::cli {

/// Adds the options that client_options() reads.
Syntax with_connection_options(Syntax syntax);

/// Each HOST:PORT of a comma-separated list. Throws InputError.
std::vector<std::string> parse_brokers(std::string_view list);

/// The first line of a file, or of standard input for "-". Throws InputError.
std::string read_password(const std::string& file);

/// From the options and the environment. Lost and regained connections are reported on standard
/// error.
ClientOptions client_options(const Arguments& arguments, std::string_view command);

}  // namespace plait::cli
