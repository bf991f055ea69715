// Queries that a client runs for itself. Their results go straight into its outbox, on no topic
// that another could subscribe to, and they end with its subscription or its session.
#pragma once

#include "broker/queries/host.hpp"

namespace plait::broker::queries {

/// Throws InputError, which may be a Refusal.
void run_for_client(const Services& services, Host& host, Session& session,
                    const wire::SubscribeT& request, Now now);

}  // namespace plait::broker::queries
