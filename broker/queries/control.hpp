// The commands on queries, which any broker takes. Those that need word from a query's host are
// answered in a later turn.
#pragma once

#include "broker/queries/inquiries.hpp"

namespace plait::broker::queries {

class Control {
 public:
  Control(Context& context, Residents& residents, Inquiries& inquiries)
      : services_(context.services),
        context_(context),
        catalog_(context.catalog),
        residents_(residents),
        inquiries_(inquiries) {}

  /// Returns false, having done nothing, unless it is one of these commands.
  bool handle_request(const Session& session, const wire::RequestT& request, Now now);

 private:
  struct Caller {
    ConnectionId connection;
    std::uint32_t request;
    RightsPtr rights;
  };

  void create(const Caller& caller, const wire::RequestT& request, Now now);
  Definition define(const Rights& rights, const wire::RequestT& request);
  /// Throws InputError if no broker will do.
  [[nodiscard]] Seat first_seat(const Definition& definition, Instant now) const;
  [[nodiscard]] std::set<BrokerId> owners_of(const Definition& definition) const;
  void drop(const Caller& caller, const std::string& name, Now now);
  void list(const Caller& caller, Instant now);
  void explain(const Caller& caller, const wire::RequestT& request);

  /// Throws InputError unless there is such a query, and it is the caller's to see.
  const Definition& visible(const Caller& caller, std::string_view name);
  void reply_once_saved(const Caller& caller, std::string body);
  void reply(const Caller& caller, wire::Outcome outcome, std::string_view body);

  const Services& services_;
  Context& context_;
  Catalog& catalog_;
  Residents& residents_;
  Inquiries& inquiries_;
};

}  // namespace plait::broker::queries
