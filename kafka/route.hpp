// What the two kinds of route share: a log, a connection to Plait, and a place to sleep.
#pragma once

#include "kafka/log.hpp"
#include "kafka/settings.hpp"
#include "kafka/wakeup.hpp"

namespace plait::kafka {

class Route {
 public:
  Route(const Route&) = delete;
  Route& operator=(const Route&) = delete;
  virtual ~Route() = default;

  /// Copies until a stop is requested. It waits outages out, and throws if it can never go on.
  virtual void run() = 0;

  Log& log() { return log_; }

 protected:
  /// Connects to Plait. Throws Error.
  Route(const Settings& settings, const std::string& name);

  Client& client() { return client_; }
  [[nodiscard]] const Wakeup& wakeup() const { return wakeup_; }

 private:
  Log log_;
  Wakeup wakeup_;
  Client client_;
};

}  // namespace plait::kafka
