// Translates between what queues hold and its stored form.
#pragma once

#include <stored_generated.h>
#include <stored_sessions_generated.h>

#include "broker/store/clock.hpp"
#include "protocol/batch.hpp"
#include "qos/arrival.hpp"

namespace plait::broker::store {

std::vector<stored::Run> to_record(const protocol::Selection& messages);
/// Throws WireError.
protocol::Selection from_record(std::span<const stored::Run> record);

stored::BatchT to_record(const protocol::Batch& batch, const protocol::Selection& messages);
/// Throws WireError.
protocol::BatchPtr from_record(const stored::BatchT& record);

/// The `wanted` messages of an arrival, with what a subscriber is told about them.
stored::QueuedBatchT to_record(const qos::Arrival& arrival, const Clock& clock);
/// Throws WireError.
qos::Arrival from_record(const stored::QueuedBatchT& record, const Clock& clock);

std::vector<stored::Target> to_record(std::span<const wire::Target> targets);
std::vector<wire::Target> from_record(std::span<const stored::Target> record);

stored::GapT to_record(const wire::GapT& gap);
/// Throws WireError.
wire::GapT from_record(const stored::GapT& record);

}  // namespace plait::broker::store
