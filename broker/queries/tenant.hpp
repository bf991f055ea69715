// Whoever a hosted query runs for: it has the rights, and takes the results.
#pragma once

#include "broker/access/rights.hpp"
#include "protocol/bytes.hpp"
#include "protocol/time.hpp"

namespace plait::broker::queries {

class Tenant {
 public:
  Tenant() = default;
  Tenant(const Tenant&) = delete;
  Tenant& operator=(const Tenant&) = delete;
  virtual ~Tenant() = default;

  /// Under the settings as they are now. Throws Refusal if it may not have the results.
  virtual RightsPtr renew_rights() = 0;

  [[nodiscard]] virtual std::string_view topic() const = 0;
  [[nodiscard]] virtual bool has_room() const = 0;
  /// One batch of records.
  virtual void write(ByteView records, std::size_t count, Now now) = 0;

  /// Every reachable broker knows of the query's subscriptions.
  virtual void handle_receiving(const std::vector<std::string>& unreachable) = 0;
  /// The last result of a stretch of history has been written.
  virtual void handle_end(Instant /*now*/) {}
  /// The tenant has to stop the query, and may destroy itself.
  virtual void handle_failure(const std::string& reason, Instant now) = 0;
};

}  // namespace plait::broker::queries
