// What a link's sending end has measured, as every report shows it.
#pragma once

#include "broker/node/layers.hpp"

namespace plait::broker::admin {

struct LinkFigures {
  bool datagrams = false;
  /// 0 until enough datagrams have been lost to tell a share.
  double loss = 0;
  /// Unlimited until the link has been seen full.
  protocol::Bandwidth bandwidth;
  double repair_share = 0;
};

/// Of one of this broker's links, as they are now.
LinkFigures figures_of(const overlay::Link& link, Instant now);
/// Of any link in the overlay. Another broker's are from its record, which follows only large
/// changes. None if the link is down.
std::optional<LinkFigures> figures_of(Layers& layers, BrokerId from, BrokerId to, Instant now);

/// It uses TCP though both ends allow datagrams.
bool has_fallen_back(const overlay::Link& link);

/// Adds `transport`, `loss`, `bandwidth_bps` and `repair_share`.
void add_figures(boost::json::object& report, const std::optional<LinkFigures>& figures);
/// Adds what only the broker at the link's end knows, unless `link` is null or is closing.
void add_own_figures(boost::json::object& report, Layers& layers, const overlay::Link* link,
                     const qos::Forwarder& forwarder);

}  // namespace plait::broker::admin
