// The `query` commands, which any broker takes. Those that need a report from a query's host are
// answered in a later turn.
#pragma once

#include "broker/gateways/command.hpp"
#include "broker/gateways/query/client.hpp"
#include "qos/control/inquiries.hpp"
#include "qos/control/ownership.hpp"
#include "query_layer/cluster/catalog.hpp"

namespace plait::broker::query {

class Commands {
 public:
  Commands(Client& client, const query_layer::RuntimeOptions& options,
           query_layer::Catalog& catalog, qos::Membership& membership, qos::Ownership& ownership,
           qos::Inquiries& inquiries, qos::StableStorage& metadata, protocol::Random& random,
           bool at_edge)
      : client_(client),
        options_(options),
        catalog_(catalog),
        membership_(membership),
        ownership_(ownership),
        inquiries_(inquiries),
        metadata_(metadata),
        random_(random),
        at_edge_(at_edge) {}

  /// Returns false, having done nothing, unless it is one of these commands. Throws InputError.
  bool handle_request(const Caller& caller, const wire::RequestT& request, Now now);
  /// Has that edge's queries start again in the core, and returns their names. Throws InputError.
  std::vector<std::string> take_back(const std::string& edge, Now now);

 private:
  using Definition = query_layer::Definition;

  void create(const Caller& caller, const wire::RequestT& request, Now now);
  /// Asks the hubs about that name, and starts the query there if it is an edge's that will do.
  void offer_to_edge(const Caller& caller, const std::string& edge, Definition definition,
                     Instant now);
  void start(const Caller& caller, Definition definition, Now now);
  void note_begun(const std::string& name, WallTime now);
  Definition define(const RightsPtr& login, const wire::RequestT& request);
  /// Throws InputError if no broker will do.
  [[nodiscard]] qos::Assignment first_assignment(const Definition& definition, Instant now) const;
  /// Those that may report on it.
  [[nodiscard]] std::set<BrokerId> owners_of(const Definition& definition) const;
  [[nodiscard]] std::set<BrokerId> everybody() const;
  void drop(const Caller& caller, const std::string& name, Now now);
  void list(const Caller& caller, Instant now);
  void explain(const Caller& caller, const wire::RequestT& request);

  /// Throws InputError unless there is such a query, and it is the caller's to see.
  const Definition& visible(const Caller& caller, std::string_view name);

  Client& client_;
  const query_layer::RuntimeOptions& options_;
  query_layer::Catalog& catalog_;
  qos::Membership& membership_;
  qos::Ownership& ownership_;
  qos::Inquiries& inquiries_;
  qos::StableStorage& metadata_;
  protocol::Random& random_;
  bool at_edge_;
};

}  // namespace plait::broker::query
