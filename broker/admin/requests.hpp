// The administrative commands that clients send as Request frames.
#pragma once

#include "broker/layers.hpp"

namespace plait::broker::admin {

/// Sends the Reply; for a command that changes something, once that is in the store.
void answer(Layers& layers, const Session& session, const wire::RequestT& request, Now now);

}  // namespace plait::broker::admin
