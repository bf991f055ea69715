// A gap that travels in a lane, as a batch of one message that has no publisher. So it is repaired
// and kept as messages are, and later messages can wait for it.
#pragma once

#include "overlay/links.hpp"
#include "qos/arrival.hpp"

namespace plait::qos {

inline bool is_loss_notice(const protocol::Batch& batch) {
  return batch.provenance().publisher() == PublisherId::none;
}

wire::LossT to_wire(const Loss& loss, Instant now);
protocol::BatchPtr make_loss_notice(const overlay::Self& sender, const wire::LossT& loss);
/// Throws WireError.
wire::LossT read_loss_notice(const protocol::Batch& batch);
/// The result borrows from `loss`.
Loss from_wire(const wire::LossT& loss, Instant born);

}  // namespace plait::qos
