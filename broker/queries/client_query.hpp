// A query that runs for one client's subscription, and sends it the results.
#pragma once

#include "broker/queries/host.hpp"

namespace plait::broker::queries {

/// Throws InputError.
Launch launch_for(const wire::SubscribeT& request);

/// Throws InputError, which may be a Refusal.
std::unique_ptr<ClientQuery> run_for_client(const Services& services, Host& host, Session& session,
                                            const wire::SubscribeT& request, Now now);

}  // namespace plait::broker::queries
