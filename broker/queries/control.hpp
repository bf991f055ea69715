// The commands on queries, which any broker takes. Those that need word from a query's host are
// answered in a later turn.
#pragma once

#include "broker/admin/caller.hpp"
#include "broker/queries/units/context.hpp"

namespace plait::broker::queries {

class Control {
 public:
  explicit Control(Context& context)
      : services_(context.services),
        context_(context),
        catalog_(context.catalog),
        inquiries_(context.services.inquiries) {}

  /// Returns false, having done nothing, unless it is one of these commands. Throws InputError.
  bool handle_request(const admin::Caller& caller, const wire::RequestT& request, Now now);

 private:
  using Caller = admin::Caller;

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

  const Services& services_;
  Context& context_;
  Catalog& catalog_;
  admin::Inquiries& inquiries_;
};

}  // namespace plait::broker::queries
