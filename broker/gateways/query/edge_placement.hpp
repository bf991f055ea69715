// Which of the core's queries an edge runs. An edge is not trusted with what others publish or
// read, so it gets only a query whose results it could publish itself, from topics that it could.
#pragma once

#include "broker/gateways/query/client.hpp"
#include "query_layer/cluster/catalog.hpp"

namespace plait::broker::query {

/// Throws Refusal unless the rules let that edge run the query.
void require_edge_rights(const Rights& edge, const query_layer::Definition& definition);

/// The user that owns all the topics of the query, which may be an edge. Empty if there is none, or
/// if the query needs what only the core has: its history, or the watermarks of its queries.
std::string owner_of_topics(const Client& client, query_layer::Catalog& catalog,
                            const query_layer::Definition& definition);

}  // namespace plait::broker::query
