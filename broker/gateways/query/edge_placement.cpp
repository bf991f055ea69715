#include "broker/gateways/query/edge_placement.hpp"

#include "protocol/refusal.hpp"

namespace plait::broker::query {

void require_edge_rights(const Rights& edge, const query_layer::Definition& definition) {
  const auto require = [&](Action action, const std::string& pattern) {
    if (edge.allows(action, pattern)) return;
    throw protocol::Refusal(wire::RefusalCause::not_authorized,
                            fmt::format("an edge runs a query only if it may publish on all of its "
                                        "topics, and read its input; {}",
                                        edge.denial(action, pattern)));
  };
  require(Action::publish, definition.into);
  for (const std::string& source : definition.sources) {
    require(Action::publish, source);
    require(Action::subscribe, source);
  }
}

std::string owner_of_topics(const Client& client, query_layer::Catalog& catalog,
                            const query_layer::Definition& definition) {
  if (!definition.from.empty()) return {};
  for (protocol::Levels walk(definition.into); const auto level = walk.next();) {
    const std::string name(*level);
    const Rights rights = client.rights_of_edge(name);
    const auto is_own = [&](const std::string& source) {
      const auto feeds_it_from_afar = [&](const auto& other) {
        return other.second.edge != name && protocol::matches(source, other.second.into);
      };
      return rights.owns(source) && rights.allows(Action::subscribe, source) &&
             std::ranges::none_of(catalog.all(), feeds_it_from_afar);
    };
    if (rights.owns(definition.into) && std::ranges::all_of(definition.sources, is_own))
      return name;
  }
  return {};
}

}  // namespace plait::broker::query
