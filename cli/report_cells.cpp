#include "cli/report_cells.hpp"

#include <vector>

#include <boost/json/serialize.hpp>
#include <fmt/ranges.h>

#include "protocol/base/text.hpp"

namespace plait::cli {

const Json& member(const Json& object, std::string_view name) {
  static const Json absent;
  const Json* const found = object.as_object().if_contains(name);
  return found != nullptr ? *found : absent;
}

const boost::json::array& elements(const Json& object, std::string_view name) {
  static const boost::json::array none;
  const boost::json::array* const found = member(object, name).if_array();
  return found != nullptr ? *found : none;
}

std::string shown(const Json& value) {
  if (value.is_null() || value == "") return "-";
  if (value.is_bool()) return value.get_bool() ? "yes" : "no";
  if (value.is_double()) return fmt::to_string(value.get_double());
  return protocol::printable(value.is_string() ? std::string(value.get_string())
                                               : boost::json::serialize(value));
}

std::string shown(const Json& object, std::string_view name) {
  return shown(member(object, name));
}

std::string shown_list(const Json& object, std::string_view name, std::string_view separator) {
  std::vector<std::string> items;
  for (const Json& item : elements(object, name)) items.push_back(shown(item));
  return fmt::to_string(fmt::join(items, separator));
}

std::string shown_millis(const Json& object, std::string_view name) {
  const Json& value = member(object, name);
  return value.is_number() ? fmt::format("{:.1f} ms", value.to_number<double>()) : "-";
}

std::string shown_bytes(const Json& object, std::string_view name) {
  const Json& value = member(object, name);
  if (!value.is_number()) return "-";
  auto size = value.to_number<double>();
  if (size < 1024) return fmt::format("{} B", size);
  for (const std::string_view unit : {"KiB", "MiB", "GiB"}) {
    size /= 1024;
    if (size < 1024) return fmt::format("{:.1f} {}", size, unit);
  }
  return fmt::format("{:.1f} TiB", size / 1024);
}

std::string shown_bit_rate(const Json& object, std::string_view name) {
  const Json& value = member(object, name);
  if (!value.is_number()) return "-";
  auto rate = value.to_number<double>();
  for (const std::string_view unit : {"kbit/s", "Mbit/s"}) {
    rate /= 1000;
    if (rate < 1000) return fmt::format("{:.1f} {}", rate, unit);
  }
  return fmt::format("{:.1f} Gbit/s", rate / 1000);
}

std::string shown_share(const Json& object, std::string_view name) {
  const Json& value = member(object, name);
  return value.is_number() ? fmt::format("{:.1f}%", 100 * value.to_number<double>()) : "-";
}

std::string shown_budget(const Json& object) {
  const Json& budget = member(object, "budget_ms");
  return budget.is_number() ? fmt::format("{} ms", budget.to_number<double>()) : "-";
}

}  // namespace plait::cli
