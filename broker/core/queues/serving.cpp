#include "broker/core/queues/serving.hpp"

namespace plait::broker::queues {
namespace {

/// Long enough for an election, and for brokers that start together to find each other.
constexpr Duration caretaker_delay = 5s;

}  // namespace

qos::Instance server_of(const qos::Assignment& assignment, const qos::Membership& membership,
                        const durable::LogDirectory& logs, Instant now) {
  if (!membership.lost(assignment.owner, now)) return assignment.owner;
  if (now < membership.last_turned(assignment.owner.broker()) + caretaker_delay) return {};
  // First those that have the newest state.
  std::vector<BrokerId> brokers{assignment.owner.broker(), assignment.backup.broker()};
  for (const std::string& name : logs.stores()) brokers.push_back(protocol::broker_id(name));
  for (const BrokerId broker : brokers) {
    const qos::Instance instance(broker, membership.link_state().incarnation_of(broker));
    if (!membership.lost(instance, now)) return instance;
  }
  return {};
}

}  // namespace plait::broker::queues
