// Takes the saves that SavePoints asks for. Each hands the store all that is written behind, in one
// commit, so the parts always fit each other after a crash.
#pragma once

#include "broker/core/restart/delivery_archive.hpp"
#include "broker/core/restart/peers.hpp"
#include "broker/gateways/mqtt/archive.hpp"

namespace plait::broker {

class Saver {
 public:
  Saver(qos::SavePoints& saves, store::Storage& storage, qos::StableStorage& metadata,
        mqtt::Archive& sessions, store::PageStore& pages, restart::DeliveryArchive& deliveries,
        restart::Peers& peers)
      : saves_(saves),
        storage_(storage),
        metadata_(metadata),
        sessions_(sessions),
        pages_(pages),
        deliveries_(deliveries),
        peers_(peers) {}

  void advance(Now now);
  [[nodiscard]] Instant next_deadline() const {
    return std::min(save_due(), sessions_.next_deadline());
  }
  /// Begins one whether or not another is under way.
  void save(Now now);

 private:
  [[nodiscard]] Instant save_due() const;

  qos::SavePoints& saves_;
  store::Storage& storage_;
  qos::StableStorage& metadata_;
  mqtt::Archive& sessions_;
  store::PageStore& pages_;
  restart::DeliveryArchive& deliveries_;
  restart::Peers& peers_;
  bool saving_ = false;
  bool failed_ = false;
  Instant begun_;
};

}  // namespace plait::broker
