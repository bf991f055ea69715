// `plait query run`: results as JSON lines on standard output, and counts of the rows that were
// left out on standard error.
#pragma once

#include <fmt/ranges.h>

#include "cli/command.hpp"
#include "cli/output.hpp"
#include "query_layer/operators/operator.hpp"
#include "query_layer/operators/table.hpp"

namespace plait::cli {

struct Omission {
  std::string_view name;
  std::uint64_t query_layer::Tally::* count;
  std::string_view meaning;
};

inline constexpr auto omissions = std::to_array<Omission>({
    {"late", &query_layer::Tally::late, "too late to correct their results; see --corrections"},
    {"unreadable", &query_layer::Tally::unreadable,
     "not JSON that has the fields, or without a time"},
    {"future", &query_layer::Tally::future, "over an hour ahead of the clock"},
    {"oversized", &query_layer::Tally::oversized, "results over the limit for a message"},
    {"lost", &query_layer::Tally::lost, "in gaps of the input"},
});

/// Empty if nothing was left out.
inline std::string describe_omissions(const query_layer::Tally& tally) {
  std::vector<std::string> parts;
  for (const auto& [name, count, meaning] : omissions) {
    if (tally.*count > 0) parts.push_back(fmt::format("{} {} ({})", tally.*count, name, meaning));
  }
  return parts.empty() ? "" : fmt::format("rows left out: {}", fmt::join(parts, ", "));
}

/// Says how far that broker's clock is from that of the query's.
std::string describe_skew(std::string_view broker, std::int64_t millis);

/// Gathers lines into few writes, up to the number that --count allows.
class ResultPrinter {
 public:
  explicit ResultPrinter(const Arguments& arguments)
      : wanted_(arguments.has("count") ? arguments.integer("count", 0, INT64_MAX) : INT64_MAX) {}

  void print(std::string_view json) {
    if (wanted_ == 0) return;
    --wanted_;
    pending_ += json;
    pending_ += '\n';
  }
  void flush() {
    if (!write_output(pending_)) wanted_ = 0;
    pending_.clear();
  }
  [[nodiscard]] bool wants_more() const { return wanted_ > 0; }
  [[nodiscard]] bool empty() const { return pending_.empty(); }
  [[nodiscard]] bool full() const { return pending_.size() >= 64 * KiB; }

 private:
  std::uint64_t wanted_;
  std::string pending_;
};

Exit run_over_file(const Arguments& arguments, const query_layer::StepPtr& plan,
                   const query_layer::TimeOptions& time);
Exit run_live(const Arguments& arguments, const std::string& sql,
              const query_layer::TimeOptions& time);

}  // namespace plait::cli
