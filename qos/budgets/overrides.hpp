// Policies that are set at run time. Each field of each pattern is a registry entry of its own, so
// two people who change different fields at different brokers both have their way.
#pragma once

#include <array>
#include <map>
#include <span>

#include "overlay/overlay.hpp"
#include "qos/budgets/policy.hpp"

namespace plait::qos {

inline constexpr auto policy_fields =
    std::to_array<std::string_view>({"budget", "routing", "paths", "delivery", "retention",
                                     "retention_size", "copies", "ack_timeout", "max_deliveries"});
/// Those that only a durable topic has.
inline constexpr auto durable_fields = std::span(policy_fields).subspan<4>();

inline constexpr std::string_view policy_prefix = "policy/";

/// Values as users write them, by the name of their field.
using PolicyFields = std::map<std::string_view, std::string_view>;

/// Throws InputError.
void set_field(Policy& policy, std::string_view field, std::string_view value);

struct EffectivePolicy {
  Policy policy;
  bool in_file = false;
  bool overridden = false;
};

/// By pattern. An override changes only the fields that it names.
std::map<std::string, EffectivePolicy> effective_policies(std::span<const Policy> from_file,
                                                          const overlay::Registry& registry);

/// The fields of one pattern that are overridden, as users wrote them.
using Overrides = std::map<std::string, std::string>;
Overrides overrides_of(const overlay::Registry& registry, std::string_view pattern);
/// The registry entries, by their keys, that make this policy of the default one.
std::map<std::string, std::string> entries_for(const Policy& policy);
/// The policy that a broker with that file has under these overrides. Throws InputError.
Policy overridden_policy(std::span<const Policy> from_file, const std::string& pattern,
                         const Overrides& overrides);

/// Throws InputError if set_override would.
void check_override(const overlay::Registry& registry, std::span<const Policy> from_file,
                    const std::string& pattern, const PolicyFields& fields);
/// Both throw InputError, and then have changed nothing.
void set_override(overlay::Overlay& overlay, std::span<const Policy> from_file,
                  const std::string& pattern, const PolicyFields& fields, WallTime now);
void remove_override(overlay::Overlay& overlay, std::span<const Policy> from_file,
                     const std::string& pattern, WallTime now);

}  // namespace plait::qos
