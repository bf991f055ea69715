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
  /// Takes the checkpoints that are due. Call it after the host's turn.
  void keep(Instant now);
  [[nodiscard]] Instant next_deadline() const { return keep_at_; }
  /// From now on each checkpoint is due at once.
  void handle_shutdown() { closing_ = true; }
  /// After that: each query has had its last.
  [[nodiscard]] bool saved() const;

  /// A member for the query of that name, or for each if that is empty: its `id`, `state` and
  /// `error`, and the host's figures. A named one that is only known of here counts as starting.
  [[nodiscard]] boost::json::object reports(std::string_view name, Instant now) const;

 private:
  class Resident;

  std::optional<stored::CheckpointT> take_checkpoint(const std::string& name,
                                                     std::uint64_t definition);

  const Services& services_;
  Host& host_;
  Catalog& catalog_;
  /// As the store had them at the start.
  std::map<std::string, Bytes> checkpoints_;
  Instant keep_at_ = never;
  bool closing_ = false;
  std::map<std::string, std::unique_ptr<Resident>, std::less<>> residents_;
};

}  // namespace plait::broker::queries
