// `group list`, `group show` and `group rm`. A user sees the queues whose patterns it may subscribe
// to or administer, and needs the admin right on the pattern to remove one.
#pragma once

#include "broker/core/queues/catalog.hpp"
#include "broker/core/queues/serving.hpp"
#include "broker/gateways/command.hpp"
#include "qos/control/inquiries.hpp"
#include "qos/control/ownership.hpp"

namespace plait::broker::queue {

class Commands {
 public:
  Commands(queues::Catalog& catalog, qos::Membership& membership, const qos::Ownership& ownership,
           durable::LogDirectory& logs, qos::Inquiries& inquiries, qos::StableStorage& metadata)
      : catalog_(catalog),
        membership_(membership),
        ownership_(ownership),
        logs_(logs),
        inquiries_(inquiries),
        metadata_(metadata) {}

  /// Returns false if it is none of these. Throws InputError, which may be a Refusal.
  bool handle_request(const Caller& caller, const wire::RequestT& request, Now now);

 private:
  /// Those that the caller may see, and that have the request's `name` and `pattern` if it has any.
  std::vector<queues::QueueId> select(const Rights& rights, const wire::RequestT& request);
  queues::QueueId select_one(const Rights& rights, const wire::RequestT& request);
  void report(const Caller& caller, std::vector<queues::QueueId> queues, bool as_array,
              Instant now);
  /// None if no broker that serves it can be reached.
  [[nodiscard]] qos::Instance server_of(queues::QueueId queue, Instant now) const;
  boost::json::object describe(queues::QueueId queue, const boost::json::object& reports,
                               Instant now);
  void remove(const Caller& caller, queues::QueueId queue, WallTime now);

  queues::Catalog& catalog_;
  qos::Membership& membership_;
  const qos::Ownership& ownership_;
  durable::LogDirectory& logs_;
  qos::Inquiries& inquiries_;
  qos::StableStorage& metadata_;
};

}  // namespace plait::broker::queue
