// The messages that a broker is to give to one member of each shared group. The origin decides, so
// that exactly one of the brokers with members does.
#pragma once

#include <map>
#include <memory>

#include "protocol/selection.hpp"

namespace plait::qos {

struct Claims {
  std::map<GroupId, protocol::Selection> groups;
  /// Every other subscriber has had the messages already.
  bool exclusive = false;
  /// The groups have had the messages at the edge where they were published. All others are due.
  bool served = false;

  /// Null if there are none. Throws WireError.
  static std::shared_ptr<const Claims> from_wire(const wire::EnvelopeT& envelope) {
    if (envelope.claims.empty() && !envelope.claims_only) return nullptr;
    std::map<GroupId, std::vector<wire::Run>> runs;
    for (const wire::Claim& claim : envelope.claims) runs[claim.group()].push_back(claim.run());
    Claims claims{.exclusive = envelope.claims_only, .served = envelope.claims_served};
    for (const auto& [group, listed] : runs) {
      claims.groups.emplace(group, protocol::Selection::from_wire(listed));
    }
    return std::make_shared<const Claims>(std::move(claims));
  }

  void to_wire(wire::EnvelopeT& envelope) const {
    envelope.claims_only = exclusive;
    envelope.claims_served = served;
    for (const auto& [group, messages] : groups) {
      for (const wire::Run run : messages.runs()) envelope.claims.emplace_back(group, run);
    }
  }
};

using ClaimsPtr = std::shared_ptr<const Claims>;
using ClaimsByBroker = std::map<BrokerId, Claims>;

}  // namespace plait::qos
