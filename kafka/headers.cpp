#include "kafka/headers.hpp"

#include <boost/algorithm/string/trim.hpp>
#include <fmt/format.h>

#include "protocol/base/errors.hpp"
#include "protocol/base/text.hpp"

namespace plait::kafka {

HeaderMap::Rule HeaderMap::parse_rule(std::string_view text) {
  const std::size_t sign = text.find('=');
  Rule rule{std::string(text.substr(0, sign)),
            std::string(sign == std::string_view::npos ? text : text.substr(sign + 1))};
  boost::trim(rule.from);
  boost::trim(rule.to);
  if (rule.from.empty() || rule.to.empty() ||
      (text != "*" && text.find('*') != std::string_view::npos)) {
    throw protocol::InputError(
        fmt::format(R"(expected "NAME", "OLD=NEW" or "*", not {})", protocol::quote(text)));
  }
  return rule;
}

std::optional<std::string_view> HeaderMap::copy_of(std::string_view name) const {
  if (name == mark_name) return name;
  std::optional<std::string_view> copy;
  for (const Rule& rule : rules_) {
    if (rule.from == name) return rule.to;
    if (rule.from == "*") copy = name;
  }
  return copy;
}

}  // namespace plait::kafka
