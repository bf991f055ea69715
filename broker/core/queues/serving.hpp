// Which broker serves a work queue: its owner, or for want of one a caretaker.
//
// A new owner takes a quorum, which a site that is cut off lacks. Its members would then wait for
// strangers, even for the jobs that were published beside them. Jobs are promised at least once and
// states merge, so a broker on their side serves them meanwhile. It changes no assignment, and
// hands in what it has finished as soon as there is an owner again.
#pragma once

#include "broker/core/durable/log_directory.hpp"
#include "qos/control/membership.hpp"

namespace plait::broker::queues {

/// None while the owner has only just been lost. Brokers that reach each other agree on it. Unless
/// it is the owner and is up, it can change with the time alone.
qos::Instance server_of(const qos::Assignment& assignment, const qos::Membership& membership,
                        const durable::LogDirectory& logs, Instant now);

}  // namespace plait::broker::queues
