#include "qos/budgets/overrides.hpp"

#include <charconv>

#include "protocol/base/errors.hpp"
#include "protocol/base/text.hpp"
#include "protocol/base/units.hpp"
#include "protocol/topic.hpp"

namespace plait::qos {
namespace {

std::string key_of(std::string_view field, std::string_view pattern) {
  return fmt::format("{}{}/{}", policy_prefix, field, pattern);
}

std::size_t parse_count(std::string_view text, std::size_t least, std::size_t most) {
  std::size_t count = 0;
  if (std::from_chars(text.begin(), text.end(), count).ptr != text.end() || count < least ||
      count > most) {
    throw protocol::InputError(
        fmt::format("{} is not a number from {} to {}", protocol::quote(text), least, most));
  }
  return count;
}

}  // namespace

void set_field(Policy& policy, std::string_view field, std::string_view value) {
  if (field == "budget") policy.budget = parse_budget(value);
  if (field == "routing") policy.routing = parse_routing(value);
  if (field == "paths") policy.paths = parse_count(value, 2, max_paths);
  if (field == "delivery") policy.delivery = parse_delivery(value);
  if (field == "retention") policy.retention.age = parse_retention(value);
  if (field == "retention_size") policy.retention.size = parse_retention_size(value);
  if (field == "copies") policy.copies = parse_count(value, 1, max_copies);
  if (field == "ack_timeout") policy.ack_timeout = parse_ack_timeout(value);
  if (field == "max_deliveries") policy.max_deliveries = parse_count(value, 1, most_deliveries);
}

std::map<std::string, EffectivePolicy> effective_policies(std::span<const Policy> from_file,
                                                          const overlay::Registry& registry) {
  std::map<std::string, EffectivePolicy> policies;
  for (const Policy& policy : from_file) policies[policy.pattern] = {policy, true};
  for (const std::string_view field : policy_fields) {
    for (const auto& [pattern, value] : registry.under(key_of(field, ""))) {
      try {
        protocol::check_pattern(pattern);
        EffectivePolicy& entry = policies.try_emplace(pattern, Policy{pattern}).first->second;
        entry.overridden = true;
        set_field(entry.policy, field, value);
      } catch (const protocol::InputError&) {
        // A newer release wrote it, and the field stays as it was.
        continue;
      }
    }
  }
  return policies;
}

Overrides overrides_of(const overlay::Registry& registry, std::string_view pattern) {
  Overrides overrides;
  for (const std::string_view field : policy_fields) {
    const wire::RegistryEntryT* entry = registry.find(key_of(field, pattern));
    if (entry != nullptr && !entry->erased) overrides.emplace(field, entry->value);
  }
  return overrides;
}

std::map<std::string, std::string> entries_for(const Policy& policy) {
  const auto texts_of = [](const Policy& which) {
    const auto limit = [](auto value, const std::string& text) {
      return value == decltype(value)() ? "none" : text;
    };
    const Duration budget = which.budget.value_or(0s);
    const auto [age, size] = which.retention;
    // In the order of policy_fields.
    return std::array<std::string, policy_fields.size()>{
        limit(budget, protocol::format_duration(budget)),
        std::string(to_string(which.routing)),
        which.paths ? std::to_string(*which.paths) : "",
        std::string(to_string(which.delivery)),
        limit(age, protocol::format_duration(age)),
        limit(size, std::to_string(size)),
        std::to_string(which.copies),
        protocol::format_duration(which.ack_timeout),
        std::to_string(which.max_deliveries)};
  };
  const auto texts = texts_of(policy);
  const auto usual = texts_of({});
  std::map<std::string, std::string> entries;
  for (std::size_t at = 0; at < texts.size(); ++at) {
    if (texts.at(at) != usual.at(at) || policy_fields.at(at) == "delivery")
      entries[key_of(policy_fields.at(at), policy.pattern)] = texts.at(at);
  }
  return entries;
}

Policy overridden_policy(std::span<const Policy> from_file, const std::string& pattern,
                         const Overrides& overrides) {
  const auto filed = std::ranges::find(from_file, pattern, &Policy::pattern);
  Policy policy = filed != from_file.end() ? *filed : Policy{pattern};
  for (const auto& [field, value] : overrides) set_field(policy, field, value);
  return policy;
}

void check_override(const overlay::Registry& registry, std::span<const Policy> from_file,
                    const std::string& pattern, const PolicyFields& fields) {
  protocol::check_pattern(pattern);
  if (fields.empty())
    throw protocol::InputError(
        "give a budget, routing, paths or delivery to set, or a retention or copies");
  auto policies = effective_policies(from_file, registry);
  if (policies.size() >= max_policies && !policies.contains(pattern)) {
    throw protocol::InputError(fmt::format("there are already {} topic policies", max_policies));
  }
  Policy& policy = policies[pattern].policy;
  for (const auto& [field, value] : fields) {
    try {
      set_field(policy, field, value);
    } catch (const protocol::InputError& error) {
      throw protocol::InputError(fmt::format("{}: {}", field, error.what()));
    }
  }
  if (fields.contains("paths") && !policy.has_paths()) {
    throw protocol::InputError("paths: only multipath and coded routing have a number of paths");
  }
  for (const std::string_view field : durable_fields) {
    if (fields.contains(field) && policy.delivery != Delivery::durable) {
      throw protocol::InputError(fmt::format("{}: only a durable topic has that", field));
    }
  }
}

void set_override(overlay::Overlay& overlay, std::span<const Policy> from_file,
                  const std::string& pattern, const PolicyFields& fields, WallTime now) {
  check_override(overlay.registry(), from_file, pattern, fields);
  for (const auto& [field, value] : fields) {
    overlay.write_registry(key_of(field, pattern), std::string(value), now);
  }
}

void remove_override(overlay::Overlay& overlay, std::span<const Policy> from_file,
                     const std::string& pattern, WallTime now) {
  const EffectivePolicy entry = effective_policies(from_file, overlay.registry())[pattern];
  if (!entry.overridden) {
    throw protocol::InputError(fmt::format(
        entry.in_file ? fmt::runtime("the policy for {} is in the settings file; remove it there")
                      : fmt::runtime("no policy has been set for {}"),
        protocol::quote(pattern)));
  }
  for (const std::string_view field : policy_fields) {
    overlay.write_registry(key_of(field, pattern), std::nullopt, now);
  }
}

}  // namespace plait::qos
