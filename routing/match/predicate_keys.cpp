#include "routing/match/predicate_keys.hpp"

#include <cmath>

#include <boost/container_hash/hash.hpp>

#include "protocol/expression/time_text.hpp"
#include "routing/match/predicate_clauses.hpp"

namespace plait::routing {
namespace {

constexpr double unbounded = std::numeric_limits<double>::infinity();
/// Sorts after all of UTF-8.
constexpr char after_all_text = '\xFF';
/// Each grid doubles the places of a route, and multiplies the cells that a message visits.
constexpr std::ptrdiff_t max_gridded_ranges = 3;

/// Adding zero makes one key of the two zeros.
IndexKey real_key(double real) {
  return std::bit_cast<IndexKey>(real + 0.0);
}

IndexKey cell_key(double number, int scale) {
  return real_key(std::floor(std::ldexp(number, -scale)));
}

/// The same for all spellings of a date.
IndexKey text_key(std::string_view text) {
  const std::optional<protocol::SpelledTime> date = protocol::spelled_time(text);
  return date ? boost::hash_value(std::pair(date->time.time_since_epoch().count(), date->nanos))
              : boost::hash_value(text);
}

std::optional<double> rounded_date(const protocol::Datum& value) {
  const auto* text = std::get_if<std::string_view>(&value);
  const auto date = text != nullptr ? protocol::spelled_time(*text) : std::nullopt;
  if (!date) return std::nullopt;
  return static_cast<double>(date->time.time_since_epoch().count());
}

/// The same for a number or a boolean however it is held or spelled.
std::optional<IndexKey> meaning_key(const protocol::Datum& value) {
  if (const auto exact = protocol::as_exact(value)) {
    const auto rounded = static_cast<double>(*exact);
    return boost::hash_value(
        std::pair(real_key(rounded), real_key(static_cast<double>(*exact - rounded))));
  }
  if (const auto truth = protocol::as_truth(value)) return *truth ? 1 : 2;
  return std::nullopt;
}

/// '7' equals the number 7 but not the text '07', so a constant that is text files its meaning
/// under a key that only numbers and booleans look up.
IndexKey spelled_key(IndexKey meaning) {
  return ~meaning;
}

std::vector<IndexKey> keys_of_constants(std::span<const protocol::Constant> constants) {
  std::vector<IndexKey> keys;
  for (const protocol::Constant& constant : constants) {
    const auto* text = std::get_if<std::string>(&constant);
    if (text != nullptr) keys.push_back(text_key(*text));
    if (const auto meaning = meaning_key(protocol::borrow(constant))) {
      keys.push_back(text != nullptr ? spelled_key(*meaning) : *meaning);
    }
  }
  return keys;
}

IndexRoute::Range range_of(const FieldTest& test) {
  IndexRoute::Range range{.axis = {*test.field}};
  const auto low = protocol::is_null(test.low) ? -unbounded : rounded_number(test.low);
  const auto high = protocol::is_null(test.high) ? unbounded : rounded_number(test.high);
  if (low && high && !test.prefix) range.numbers.emplace(*low, *high);
  if (test.is_text_range()) {
    auto& [first, last] = range.texts.emplace();
    if (protocol::is_text(test.low)) first = std::get<std::string_view>(test.low);
    if (protocol::is_text(test.high)) last = std::get<std::string_view>(test.high);
    if (test.prefix || protocol::is_null(test.high)) last += after_all_text;
    const std::optional<double> from = rounded_date(test.low);
    const std::optional<double> to = rounded_date(test.high);
    if ((from || to) && !test.prefix)
      range.times.emplace(from.value_or(-unbounded), to.value_or(unbounded));
  }
  return range;
}

std::optional<IndexRoute::Step> grid_step(const IndexRoute::Range& range) {
  if (range.texts || !range.numbers) return std::nullopt;
  const auto [low, high] = *range.numbers;
  if (!std::isfinite(high - low) || high <= low) return std::nullopt;
  const int scale = std::ilogb(high - low) + 1;
  return IndexRoute::Step{{range.axis.field, scale}, {cell_key(low, scale), cell_key(high, scale)}};
}

/// Lays routes while counting the places where they end, as lists multiply each other.
class RouteBuilder {
 public:
  explicit RouteBuilder(const protocol::Filter& filter)
      : filter_(filter), places_left_(filter.text().size()) {}

  IndexRoute build(Clause clause) {
    route_ = {};
    places_ = 1;
    // Single values first: they share a path, where lists would each copy what follows them.
    std::ranges::stable_partition(clause, [](const auto& test) { return test.values.size() == 1; });
    for (const FieldTest& test : clause) {
      if (test.is_range() || places_ * test.values.size() > places_left_) continue;
      if (test.formula == nullptr) {
        add_step({{*test.field}, keys_of_constants(test.values)});
      } else if (auto formula = Formula::of(filter_, *test.formula)) {
        add_step({{.formula = std::move(formula)}, keys_of_constants(test.values)});
      }
    }
    const auto on_numbers = [](const FieldTest& test) {
      return test.is_range() && !test.is_text_range();
    };
    const bool boxed = std::ranges::count_if(clause, on_numbers) > max_gridded_ranges;
    for (const FieldTest& test : clause) {
      if (!test.is_range()) continue;
      IndexRoute::Range range = range_of(test);
      if (!boxed) {
        add_range(std::move(range));
      } else if (on_numbers(test) && range.numbers) {
        route_.box.push_back({*test.field, range.numbers->first, range.numbers->second});
      }
    }
    places_left_ -= std::min(places_, places_left_);
    return std::move(route_);
  }

 private:
  void add_step(IndexRoute::Step step) {
    std::ranges::sort(step.keys);
    step.keys.erase(std::ranges::unique(step.keys).begin(), step.keys.end());
    if (step.keys.empty() || places_ * step.keys.size() > places_left_) return;
    places_ *= step.keys.size();
    route_.steps.push_back(std::move(step));
  }

  /// Only one range can come last. The others go on a grid if they have two ends.
  void add_range(IndexRoute::Range range) {
    if (!route_.range) {
      route_.range = std::move(range);
    } else if (auto earlier = grid_step(*route_.range)) {
      add_step(std::move(*earlier));
      route_.range = std::move(range);
    } else if (auto step = grid_step(range)) {
      add_step(std::move(*step));
    }
  }

  const protocol::Filter& filter_;
  std::size_t places_left_;
  std::size_t places_ = 1;
  IndexRoute route_;
};

}  // namespace

std::vector<IndexRoute> routes_of(const protocol::Filter& filter) {
  RouteBuilder builder(filter);
  std::vector<IndexRoute> routes;
  for (Clause& clause : clauses_of(filter)) routes.push_back(builder.build(std::move(clause)));
  return routes;
}

boost::container::static_vector<IndexKey, 2> keys_for(const Axis& axis,
                                                      const protocol::Datum& value) {
  boost::container::static_vector<IndexKey, 2> keys;
  if (axis.scale) {
    if (const auto number = rounded_number(value)) keys.push_back(cell_key(*number, *axis.scale));
    return keys;
  }
  const auto* text = std::get_if<std::string_view>(&value);
  if (text != nullptr) keys.push_back(text_key(*text));
  if (const auto meaning = meaning_key(value)) {
    keys.push_back(*meaning);
    if (text == nullptr) keys.push_back(spelled_key(*meaning));
  }
  return keys;
}

std::optional<double> rounded_number(const protocol::Datum& value) {
  const auto exact = protocol::as_exact(value);
  return exact ? std::optional(static_cast<double>(*exact)) : std::nullopt;
}

std::optional<double> rounded_time(const protocol::Datum& value) {
  if (const std::optional<double> date = rounded_date(value)) return date;
  const std::optional<protocol::EventTime> time = protocol::as_evident_time(value);
  if (!time) return std::nullopt;
  return static_cast<double>(time->time_since_epoch().count());
}

}  // namespace plait::routing
