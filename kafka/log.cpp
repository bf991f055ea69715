#include "kafka/log.hpp"

#include <cstdio>

#include <fmt/format.h>

#include "kafka/wakeup.hpp"
#include "protocol/base/text.hpp"

namespace plait::kafka {

void tell(std::string_view line) {
  std::fputs(fmt::format("plait-kafka: {}\n", protocol::printable(line, 1000)).c_str(), stderr);
}

void Log::tell(std::string_view line) const {
  kafka::tell(fmt::format("route {}: {}", route_, line));
}

void Log::complain(std::string_view kind, std::string_view line) {
  Instant& quiet_until = quiet_until_[std::string(kind)];
  if (now() < quiet_until) return;
  quiet_until = now() + 30s;
  tell(line);
}

}  // namespace plait::kafka
