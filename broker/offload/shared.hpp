// What the parts of offload have in common.
#pragma once

#include "broker/layers.hpp"
#include "broker/offload/moves.hpp"
#include "broker/queries/units/residents.hpp"
#include "qos/headroom.hpp"
#include "qos/load_gauge.hpp"

namespace plait::broker::offload {

using letters::Holder;
using qos::LoadGauge;
using Resource = qos::Headroom::Resource;

struct Shared {
  Layers& layers;
  queries::Post& post = layers.queries.context().post;
  overlay::Roster& roster = layers.overlay.roster();
  BrokerId self = layers.overlay.self().id;

  LoadGauge gauge{};
  qos::Headroom headroom{roster};
  Moves moves{layers.effects};
  bool drained = false;
  /// Of the last second or so, for reports. The gauge's is not measured while offload is off.
  double utilisation = 0;

  /// It takes nothing on.
  [[nodiscard]] bool closed() const {
    return drained || layers.stop_at != never || !layers.options.offload.enabled;
  }

  [[nodiscard]] bool reaches(const Holder& run) const {
    return roster.reachable(run.broker()) && roster.find(run.broker())->incarnation == run.run();
  }

  /// The load that a decayed sum of costs stands for, if the broker kept up.
  [[nodiscard]] double load_of(double sum) const {
    // The sums follow a rise more slowly than the gauge does.
    const double seen =
        std::min(gauge.used(), layers.meter.rate_of(layers.meter.cache().total()) / 1e9);
    const double behind = seen > 0 ? std::max(gauge.demand() / seen, 1.0) : 1;
    return layers.meter.rate_of(sum) / 1e9 * behind;
  }
  [[nodiscard]] double load_of(const Session& session) const {
    return load_of(session.usage.cost.at(layers.meter.period()));
  }

  /// Equal at two brokers that treat a publisher's messages alike. Never 0.
  [[nodiscard]] std::uint64_t policies_digest() const {
    std::string text;
    for (const qos::Policy& policy : layers.lanes.policies()) {
      const bool stores = policy.delivery == qos::Delivery::durable && layers.storage.present();
      text += fmt::format("{}#{} {} {} {} {} {};", policy.pattern, to_string(policy.routing),
                          to_string(policy.delivery), policy.budget.value_or(0s).count(),
                          policy.paths, policy.copies, stores);
    }
    return protocol::stable_hash(text) | 1U;
  }
};

}  // namespace plait::broker::offload
