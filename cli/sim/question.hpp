// Turns the files and options of `plait sim` into a trial of bounded size. Whatever is wrong with
// them is an InputError.
#pragma once

#include "cli/arguments.hpp"
#include "lab/sim/trial.hpp"

namespace plait::cli {

struct Question {
  lab::sim::Trial trial;
  std::vector<lab::sim::Mode> modes;
  /// A sentence for each choice that was made for the user.
  std::vector<std::string> assumptions;
};

Question read_question(const Arguments& arguments);

}  // namespace plait::cli
