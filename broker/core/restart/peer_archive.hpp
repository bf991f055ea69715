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

 private:
  std::vector<qos::Owed> take_owed();
  /// A batch that several brokers are owed is written once.
  void put_owed(std::vector<qos::Owed> owed);

  routing::RemoteSummaries& summaries_;
  store::Storage& storage_;
  store::PageStore& pages_;
  /// The incarnation and the version of each summary that the store has.
  std::map<BrokerId, std::pair<Incarnation, std::uint64_t>> versions_;
};

}  // namespace plait::broker::restart
