// An edge that has never had its hub's policies cannot tell which topics are durable. So it stores
// all that waits for the core before it acknowledges that, in the form that a shutdown leaves. This
// ends for good once it has the policies, and the core has what waited until then.
#pragma once

#include "broker/core/restart/peer_archive.hpp"
#include "qos/lanes/outbound.hpp"
#include "qos/lanes/save_points.hpp"

namespace plait::broker::edge {

class FirstBacklog {
 public:
  FirstBacklog(store::Storage& storage, restart::PeerArchive& archive, qos::Outbound& outbound,
               qos::SavePoints& saves);
  FirstBacklog(const FirstBacklog&) = delete;
  FirstBacklog& operator=(const FirstBacklog&) = delete;
  ~FirstBacklog() { outbound_.on_owed = nullptr; }

  /// The last incarnation stored all that it owed the core, however it ended.
  [[nodiscard]] bool was_kept() const { return was_kept_; }
  void handle_policies();
  void advance();

 private:
  void add(BrokerId destination, const qos::Parcel& parcel);

  store::Storage& storage_;
  restart::PeerArchive& archive_;
  qos::Outbound& outbound_;
  qos::SavePoints& saves_;
  bool was_kept_;
  /// What waited as the policies came.
  std::optional<qos::Outbound::Fence> unsure_;
  /// Since the store's records were last written afresh.
  std::size_t added_bytes_ = 0;
};

}  // namespace plait::broker::edge
