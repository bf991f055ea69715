// The named queries that the catalog gives to this broker. Each publishes its results as a client
// would, with the rights that this broker's rules give its creator.
#pragma once

#include "broker/queries/catalog.hpp"
#include "broker/queries/host.hpp"

namespace plait::broker::queries {

class Residents {
 public:
  Residents(const Services& services, Host& host, Catalog& catalog);
  ~Residents();
  Residents(const Residents&) = delete;
  Residents& operator=(const Residents&) = delete;

  /// Starts and stops queries as the catalog has changed.
  void advance(Now now);

  /// A member for the query of that name, or for each if that is empty: its `id`, `state` and
  /// `error`, and the host's figures. A named one that is only known of here counts as starting.
  [[nodiscard]] boost::json::object reports(std::string_view name, Instant now) const;

 private:
  class Resident;

  const Services& services_;
  Host& host_;
  Catalog& catalog_;
  std::map<std::string, std::unique_ptr<Resident>, std::less<>> residents_;
};

}  // namespace plait::broker::queries
