// The outcomes of `plait sim` for people and for programs. Every form has the same figures.
#pragma once

#include "cli/output.hpp"
#include "cli/sim/question.hpp"

namespace plait::cli {

struct Answer {
  Question question;
  std::vector<lab::sim::Outcome> outcomes;

  /// Sentences on what was run, and on what no mode could have done.
  [[nodiscard]] std::vector<std::string> remarks() const;
  [[nodiscard]] std::string describe_flow(std::size_t flow) const;
  /// A header, and a row for each mode.
  [[nodiscard]] Cells totals() const;
  [[nodiscard]] Cells of_flow(std::size_t flow) const;

  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::string json() const;
};

}  // namespace plait::cli
