#include "broker/core/queues/catalog.hpp"

#include <charconv>

#include "protocol/refusal.hpp"
#include "protocol/topic.hpp"
#include "protocol/wire/packing.hpp"

namespace plait::broker::queues {
namespace {

constexpr std::string_view definition_prefix = "queue/";
constexpr std::string_view position_prefix = "queue-at/";

std::string registry_key(std::string_view prefix, QueueId queue) {
  return std::string(prefix) + text_of(queue);
}

std::tuple<GroupId, std::int64_t, QueueId> rank_of(QueueId queue, const Definition& definition) {
  return {protocol::group_id(definition.group, definition.pattern), definition.created_ns, queue};
}

}  // namespace

std::string text_of(QueueId queue) {
  return std::to_string(static_cast<std::uint64_t>(queue));
}

QueueId queue_named(std::string_view text) {
  std::uint64_t number = 0;
  std::from_chars(text.begin(), text.end(), number);
  return QueueId{number};
}

void Catalog::follow_registry() {
  if (std::exchange(followed_, version() + 1) == version() + 1) return;
  for (const auto& [name, value] : overlay_.registry().take_changes(definition_prefix)) {
    const QueueId queue = queue_named(name);
    if (const auto old = definitions_.extract(queue)) by_group_.erase(rank_of(queue, old.mapped()));
    if (!value) continue;
    try {
      auto definition = protocol::unpack<Definition>(*value);
      protocol::check_received([&] {
        protocol::check_pattern(definition.pattern);
        by_group_.insert(rank_of(queue, definition));
      });
      definitions_.emplace(queue, std::move(definition));
    } catch (const protocol::WireError& error) {
      overlay_.effects().log(overlay::Severity::warning, "a work queue cannot be read: {}",
                             error.what());
    }
  }
}

const std::map<QueueId, Definition>& Catalog::all() {
  follow_registry();
  return definitions_;
}

const Definition* Catalog::find(QueueId queue) {
  const auto found = all().find(queue);
  return found == definitions_.end() ? nullptr : &found->second;
}

QueueId Catalog::of(GroupId group) {
  follow_registry();
  const auto oldest = by_group_.lower_bound({group, INT64_MIN, QueueId::none});
  return oldest != by_group_.end() && std::get<GroupId>(*oldest) == group
             ? std::get<QueueId>(*oldest)
             : QueueId::none;
}

bool Catalog::serves(QueueId queue) {
  const Definition* definition = find(queue);
  return definition != nullptr &&
         of(protocol::group_id(definition->group, definition->pattern)) == queue;
}

std::uint64_t Catalog::version() const {
  return overlay_.registry().version(definition_prefix);
}

void Catalog::check_room() const {
  if (overlay_.registry().extent(definition_prefix).count < max_queues) return;
  throw protocol::Refusal(wire::RefusalCause::limit,
                          fmt::format("the overlay has its limit of {} work queues", max_queues));
}

void Catalog::add(QueueId queue, const Definition& definition, WallTime now) {
  overlay_.write_registry(registry_key(definition_prefix, queue), protocol::pack(definition), now);
}

void Catalog::erase(QueueId queue, WallTime now) {
  overlay_.write_registry(registry_key(definition_prefix, queue), std::nullopt, now);
  if (position(queue) != nullptr)
    overlay_.write_registry(registry_key(position_prefix, queue), std::nullopt, now);
}

const Bytes* Catalog::position(QueueId queue) const {
  const wire::RegistryEntryT* entry =
      overlay_.registry().find(registry_key(position_prefix, queue));
  return entry == nullptr || entry->erased ? nullptr : &entry->value;
}

void Catalog::set_position(QueueId queue, Bytes state, WallTime now) {
  try {
    overlay_.write_registry(registry_key(position_prefix, queue), std::move(state), now);
  } catch (const protocol::InputError& error) {
    // The owner's and the backup's stores have it all the same.
    overlay_.effects().log(overlay::Severity::warning,
                           "the position of a work queue cannot be spread: {}", error.what());
  }
}

void Catalog::sweep(WallTime now) {
  for (const auto& [name, value] : overlay_.registry().take_changes(position_prefix)) {
    const wire::RegistryEntryT* definition =
        overlay_.registry().find(registry_key(definition_prefix, queue_named(name)));
    if (value && definition != nullptr && definition->erased)
      overlay_.write_registry(std::string(position_prefix) + name, std::nullopt, now);
  }
}

void Catalog::add_dead_letter_policy(std::vector<qos::Policy>& policies) {
  if (all().empty()) return;
  qos::Policy dead{.pattern = std::string(dead_letter_pattern), .delivery = qos::Delivery::durable};
  for (qos::Policy& policy : policies) {
    const auto has_jobs = [&](const auto& entry) {
      return protocol::overlap(entry.second.pattern, policy.pattern);
    };
    if (protocol::covers(dead_letter_pattern, policy.pattern)) {
      policy.delivery = qos::Delivery::durable;
    } else if (policy.delivery == qos::Delivery::durable && policy.copies > dead.copies &&
               std::ranges::any_of(definitions_, has_jobs)) {
      dead.copies = policy.copies;
    }
  }
  if (std::ranges::count(policies, dead.pattern, &qos::Policy::pattern) == 0)
    policies.push_back(std::move(dead));
}

}  // namespace plait::broker::queues
