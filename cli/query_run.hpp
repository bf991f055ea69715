// `plait query run`: results as JSON lines on standard output, and counts of the rows that were
// left out on standard error.
#pragma once

#include "cli/command.hpp"
#include "query_layer/operators/operator.hpp"

namespace plait::cli {

Exit run_over_file(const Arguments& arguments, const query_layer::StepPtr& plan,
                   const query_layer::TimeOptions& time);
Exit run_live(const Arguments& arguments, const std::string& sql,
              const query_layer::TimeOptions& time);

}  // namespace plait::cli
