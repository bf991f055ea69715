// What offload knows of load: this broker's capacity and use, what each flow and client adds to
// that, and the room that the other brokers have announced.
#pragma once

#include "broker/core/sessions/session.hpp"
#include "qos/control/assignment.hpp"
#include "qos/load/headroom.hpp"
#include "qos/load/load_gauge.hpp"

namespace plait::broker::offload {

using qos::Instance;
using qos::LoadGauge;
using Resource = qos::Headroom::Resource;

class Load {
 public:
  Load(const qos::OffloadOptions& options, overlay::LinkStateDatabase& link_state,
       qos::FlowMeter& flow_meter)
      : meter(flow_meter), headroom(link_state), options_(options) {}

  /// The broker accepts no work from others.
  [[nodiscard]] bool closed() const { return drained || stopping || !options_.enabled; }
  /// The load that a decayed sum of costs stands for, if the broker kept up.
  [[nodiscard]] double load_of(double sum) const {
    // The sums follow a rise more slowly than the gauge does.
    const double seen = std::min(gauge.used(), meter.rate_of(meter.cache().total()) / 1e9);
    const double behind = seen > 0 ? std::max(std::max(gauge.demand(), unshed) / seen, 1.0) : 1;
    return meter.rate_of(sum) / 1e9 * behind;
  }
  [[nodiscard]] double load_of(const Session& session) const {
    return load_of(session.usage.cost.at(meter.period()));
  }

  qos::FlowMeter& meter;
  LoadGauge gauge{};
  qos::Headroom headroom;
  /// While lanes are limited: the demand when that began, less what has been given away since.
  double unshed = 0;
  bool drained = false;
  bool stopping = false;

 private:
  const qos::OffloadOptions& options_;
};

}  // namespace plait::broker::offload
