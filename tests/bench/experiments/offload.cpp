// Hot-flow offload: the cache alone, an overloaded site, and a hot link.
#include <bit>
#include <cmath>
#include <set>

#include <fmt/format.h>

#include "experiment.hpp"
#include "overload.hpp"
#include "zipf.hpp"

namespace plait::experiments {
namespace {

namespace json = boost::json;

constexpr std::size_t hottest = 100;
/// The speed of the brokers in the `loads` part, which keeps the rates, and so the run, short.
constexpr int slow_machine = 3;

struct Recall {
  /// The mean over the last two seconds before the change.
  double steady = 0;
  /// After the change, until 95 of the new hundred are found. None if they never are.
  std::optional<double> seconds;
};

/// A million messages a second. After six seconds, every flow gives its place to a new one.
Recall measure_recall(std::span<const std::uint32_t> ranks, float threshold) {
  constexpr std::size_t periods = 24;
  constexpr std::size_t judged = 8;
  const auto cache = std::make_unique<qos::FlowCache>(threshold);
  const std::size_t per_period = ranks.size() / (2 * periods);
  Recall recall;
  std::size_t sum = 0;
  for (std::size_t period = 0; period < 2 * periods; ++period) {
    const auto key_of = [era = period / periods](std::uint32_t rank) {
      const std::array<char, 8> bytes = std::bit_cast<std::array<char, 8>>((era << 32U) + rank);
      return protocol::stable_hash({bytes.data(), bytes.size()});
    };
    for (const std::uint32_t rank : ranks.subspan(period * per_period, per_period))
      cache->add(key_of(rank), 1000);
    cache->end_period();
    std::set<std::uint64_t> found;
    for (const auto* flow : cache->ranked()) {
      if (found.size() < hottest) found.insert(flow->key);
    }
    std::size_t known = 0;
    for (std::uint32_t rank = 0; rank < hottest; ++rank) known += found.count(key_of(rank));
    if (period < periods && period >= periods - judged) sum += known;
    if (period >= periods && known >= 95 && !recall.seconds)
      recall.seconds =
          static_cast<double>(period + 1 - periods) * protocol::to_seconds(qos::FlowCache::period);
  }
  recall.steady = static_cast<double>(sum) / (judged * hottest);
  return recall;
}

double number_in(const json::object& figures, std::string_view name) {
  return figures.at(name).to_number<double>();
}

Overload slowdown(Duration length) {
  return {{3000, 1}, {3000, 3}, length};
}

/// Runs each layout, prints the shares that were missed, and judges offload against shedding alone.
json::object compare_layouts(const std::string& name, std::uint64_t seed, const Overload& overload,
                             Findings& findings) {
  const json::object shedding = overload_a_site(seed, Layout::shedding, overload);
  const json::object by_hand = overload_a_site(seed, Layout::by_hand, overload);
  const json::object on = overload_a_site(seed, Layout::offload, overload);
  const auto percent = [](const json::object& run) { return 100 * number_in(run, "missed_share"); };
  fmt::print("{:<22}{:>9.2f}%{:>9.2f}%{:>9.2f}%{:>7}\n", name, percent(shedding), percent(by_hand),
             percent(on), number_in(on, "moves"));
  const auto expect = [&](bool met, const char* what) { findings.expect(met, name + ": " + what); };
  // A broker that misses few deliveries does not count as overloaded.
  const bool overloaded = percent(shedding) > 5;
  expect(percent(on) <= (overloaded ? 0.1 : 1) * percent(shedding),
         overloaded ? "90% fewer missed" : "no more missed");
  expect(number_in(on, "disordered") == 0, "nothing doubled or out of order");
  expect(number_in(on, "moves_before") == 0, "no move under normal load");
  expect(number_in(on, "moves_in_second_half") == 0, "moves that stop");
  expect(on.at("standby_overloaded") == false, "no standby overloaded");
  return {{"shedding", shedding}, {"by_hand", by_hand}, {"on", on}};
}

}  // namespace

Findings offload(const Options& options) {
  const Duration length = 1s * options.periods.value_or(30);
  const auto runs = [&](const std::string& part) {
    return options.parts.empty() || std::ranges::count(options.parts, part) > 0;
  };
  Findings findings;
  json::object& figures = findings.figures;
  std::vector<std::uint32_t> ranks(runs("cache") || runs("sweep") ? 12'000'000 : 0);
  protocol::Random random(options.seed);
  const Zipf zipf(ranks.empty() ? 1 : 1'000'000);
  for (std::uint32_t& rank : ranks) rank = static_cast<std::uint32_t>(zipf.draw(random));

  if (runs("cache")) {
    const Recall recall = measure_recall(ranks, qos::FlowCache::default_threshold);
    fmt::print(
        "The cache has {} bytes. It finds {:.1f}% of the top 100, and 95 of a new 100 after {} "
        "s.\n\n",
        sizeof(qos::FlowCache), 100 * recall.steady, recall.seconds.value_or(NAN));
    figures.insert({{"recall", recall.steady},
                    {"cache_bytes", sizeof(qos::FlowCache)},
                    {"change_seconds", recall.seconds ? json::value(*recall.seconds) : nullptr}});
    findings.expect(recall.steady >= 0.98, "a recall of 98%");
    findings.expect(sizeof(qos::FlowCache) <= 64 * KiB, "a cache of 64 KiB");
    findings.expect(recall.seconds.value_or(INFINITY) <= 4, "following a change within 4 s");
  }
  if (runs("broker") || runs("loads"))
    fmt::print("{:<22}{:>10}{:>10}{:>10}{:>7}\n", "MISSED", "SHEDDING", "BY HAND", "OFFLOAD",
               "MOVES");
  if (runs("loads")) {
    const double capacity = find_capacity(options.seed, slow_machine);
    figures["capacity"] = capacity;
    for (const int load : {70, 100, 130, 160, 200}) {
      figures[fmt::format("load_{}", load)] = compare_layouts(
          fmt::format("a load of {}%", load), options.seed,
          {{capacity / 2, slow_machine}, {capacity * load / 100, slow_machine}, length}, findings);
    }
  }
  if (runs("broker"))
    figures["slowdown"] =
        compare_layouts("a third of its speed", options.seed, slowdown(length), findings);
  if (runs("link")) {
    const json::object off = overload_a_link(options.seed, false, length);
    const json::object on = overload_a_link(options.seed, true, length);
    fmt::print("\nA hot link misses {:.1f}% with offload off, and {:.1f}% with it on.\n",
               100 * number_in(off, "missed_share"), 100 * number_in(on, "missed_share"));
    figures["hot_link"] = {{"off", off}, {"on", on}};
    findings.expect(number_in(on, "missed") < number_in(off, "missed"),
                    "fewer missed on the hot link");
  }
  if (!runs("sweep")) return findings;

  fmt::print("\n{:>9}{:>9}{:>11}{:>24}\n", "THRESHOLD", "RECALL", "CHANGE (s)",
             "MISSED IN THE FIRST 4 s");
  json::array& sweep = figures["sweep"].emplace_array();
  for (const float threshold : {0.125F, 0.375F, 0.75F, 1.5F, 3.0F, 12.0F}) {
    const Recall recall = measure_recall(ranks, threshold);
    Overload overload = slowdown(4s);
    overload.threshold = threshold;
    const double missed =
        number_in(overload_a_site(options.seed, Layout::offload, overload), "missed");
    fmt::print("{:>9}{:>8.1f}%{:>11}{:>24}\n", threshold, 100 * recall.steady,
               recall.seconds ? fmt::to_string(*recall.seconds) : "over 6", missed);
    sweep.push_back(
        json::object{{"threshold", threshold}, {"recall", recall.steady}, {"missed", missed}});
  }
  return findings;
}

}  // namespace plait::experiments
