// An answer as one HTML page with latency CDFs. It has no script and asks for no other file.
#pragma once

#include "cli/sim/answer.hpp"

namespace plait::cli {

std::string html_page(const Answer& answer, std::string_view title);

}  // namespace plait::cli
