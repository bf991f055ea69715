// Answers an edge that asks for retained messages.
#pragma once

#include "broker/core/retained/store.hpp"
#include "broker/core/sessions/session.hpp"
#include "broker/edge/hub/edge_link.hpp"

namespace plait::broker::edge {

/// Throws WireError.
void answer_recall(const wire::RecallT& recall, const retained::Store& retained,
                   const Session& session, EdgeLink& link, Instant now);

}  // namespace plait::broker::edge
