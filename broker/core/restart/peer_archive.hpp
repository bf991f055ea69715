// Keeps in the store what a broker has to know of the others after a restart: their last
// incarnations, their summaries, and what it still owed them as it shut down.
#pragma once

#include <stored_sessions_generated.h>

#include "broker/store/page_store.hpp"
#include "qos/lanes/lane_sender.hpp"
#include "routing/interest/remote_summaries.hpp"

namespace plait::broker::restart {

/// What a shutdown leaves for the next incarnation.
struct LeftOver {
  /// 0 if anything has been lost.
  std::uint64_t continuity = 0;
  std::vector<qos::Owed> owed{};
};

/// Drops the retries among the parcels. A destination knows a retry by its producer epoch, and
/// first epochs all become `resent_epoch` in the next incarnation. Parcels in the store cannot be
/// compared, so there a retry gets the next epoch, and is left to the destination.
std::vector<qos::Parcel> to_resend(const std::vector<qos::Parcel>& parcels);

/// Whatever reads the store throws WireError.
class PeerArchive {
 public:
  PeerArchive(routing::RemoteSummaries& summaries, store::Storage& storage, store::PageStore& pages)
      : summaries_(summaries), storage_(storage), pages_(pages) {}

  /// Their summaries are held from then on, each as version 0 of its last incarnation.
  std::map<BrokerId, stored::PeerT> load();
  /// Erases it from the store, so that it is not found again after a crash.
  LeftOver take_left_over();

  void put(BrokerId broker, const stored::PeerT& peer);
  void erase(BrokerId broker);
  void erase_summary(BrokerId broker);
  /// Writes those that have changed.
  void put_summaries(const std::map<BrokerId, stored::PeerT>& peers);
  void put(LeftOver left);
  /// Replaces what the store has of that.
  void put_owed(std::vector<qos::Owed> owed);
  /// A batch that several brokers are owed is written once.
  void add_owed(std::vector<qos::Owed> owed);

 private:
  std::vector<qos::Owed> take_owed();

  routing::RemoteSummaries& summaries_;
  store::Storage& storage_;
  store::PageStore& pages_;
  /// The incarnation and the version of each summary that the store has.
  std::map<BrokerId, std::pair<Incarnation, std::uint64_t>> versions_;
  /// How many records of what is owed the store has, and the pages that they name.
  std::uint64_t owed_count_ = 0;
  std::set<qos::PagePtr> owed_pages_;
};

}  // namespace plait::broker::restart
