#include "protocol/moment.hpp"

#include <algorithm>

#include "protocol/base/characters.hpp"
#include "protocol/base/units.hpp"

namespace plait::protocol {

std::optional<std::string> resolve_moment(std::string_view text, WallTime now) {
  const auto spelled = [](WallTime time) {
    return std::to_string(std::max<std::int64_t>(time.time_since_epoch() / 1us, 0));
  };
  if (equal_ignoring_case(text, "now")) return spelled(now + 1us);
  const bool has_unit =
      text.ends_with('s') || text.ends_with('m') || text.ends_with('h') || text.ends_with('d');
  if (!has_unit || text.starts_with("pos")) return std::nullopt;
  return spelled(now - parse_duration(text.substr(text.starts_with('-') ? 1 : 0)));
}

}  // namespace plait::protocol
