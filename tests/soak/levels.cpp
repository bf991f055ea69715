#include "levels.hpp"

#include <cstdlib>

#include <fmt/format.h>

#include "lab/median.hpp"

namespace plait::soak {
namespace {

/// The heap of small blocks keeps some of what the largest backlog so far took.
constexpr double memory_factor = 1.1;
constexpr double memory_margin = 2;
/// Three clients may be at any broker, and the connections of others may still be closing.
constexpr double descriptor_margin = 5;

/// Of the samples in one quarter of the run. The first quarter is the warm-up.
double level_in(const std::vector<double>& samples, std::size_t quarter) {
  const auto bound = [&](std::size_t quarters) {
    return samples.begin() + static_cast<std::ptrdiff_t>(samples.size() * quarters / 4);
  };
  return lab::median({bound(quarter - 1), bound(quarter)});
}

double open_descriptors(const lab::Process& process) {
  const std::filesystem::directory_iterator open(fmt::format("/proc/{}/fd", process.pid()));
  return static_cast<double>(std::distance(open, {}));
}

}  // namespace

std::string Levels::sample() {
  std::string words;
  for (const std::string_view site : spared_sites) {
    const lab::Process& process = sites_.broker(site).process();
    Series& series = series_[site];
    series.mebibytes.push_back(static_cast<double>(process.resident_memory()) / MiB);
    series.descriptors.push_back(open_descriptors(process));
    words += fmt::format("{}{} has {:.1f} MiB and {} descriptors", words.empty() ? "" : ", ", site,
                         series.mebibytes.back(), series.descriptors.back());
  }
  return words;
}

void Levels::judge(bool with_memory) const {
  fmt::print("\n{:24}{:>16}{:>14}{:>9}\n", "MEDIAN AT QUIET POINTS", "SECOND QUARTER",
             "LAST QUARTER", "ALLOWED");
  const auto compare = [this](const std::string& what, const std::vector<double>& samples,
                              double factor, double margin) {
    const double early = level_in(samples, 2);
    const double late = level_in(samples, 4);
    const double allowed = early * factor + margin;
    fmt::print("{:24}{:16.1f}{:14.1f}{:9.1f}\n", what, early, late, allowed);
    if (late > allowed) sites_.ledger.breach(what + " grew");
  };
  for (const auto& [site, series] : series_) {
    compare(fmt::format("descriptors at {}", site), series.descriptors, 1, descriptor_margin);
    if (with_memory)
      compare(fmt::format("resident MiB at {}", site), series.mebibytes, memory_factor,
              memory_margin);
  }
}

}  // namespace plait::soak
