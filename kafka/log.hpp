// Lines on standard error. They may hold anybody's text, which is escaped.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "protocol/base/time.hpp"

namespace plait::kafka {

/// Safe from any thread.
void tell(std::string_view line);

/// The lines of one route.
class Log {
 public:
  explicit Log(std::string route) : route_(std::move(route)) {}

  /// Safe from any thread.
  void tell(std::string_view line) const;
  /// For trouble that lasts: at most two lines a minute of each kind. Kinds are the program's own
  /// words, so there are few. It is for the route's thread.
  void complain(std::string_view kind, std::string_view line);

 private:
  std::string route_;
  std::map<std::string, Instant> quiet_until_;
};

}  // namespace plait::kafka
