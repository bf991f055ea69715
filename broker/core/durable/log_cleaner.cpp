#include "broker/core/durable/log_cleaner.hpp"

#include "protocol/base/errors.hpp"
#include "protocol/base/text.hpp"
#include "protocol/base/units.hpp"

namespace plait::broker::durable {
namespace {

constexpr Duration trim_interval = 250ms;
/// A message that a change would leave for less than this counts as deleted by it.
constexpr Duration doom_horizon = 10s;

/// Zero is no limit.
template <class Limit>
Limit wider(Limit a, Limit b) {
  return a == Limit() || b == Limit() ? Limit() : std::max(a, b);
}

qos::Retention longer(const qos::Retention& a, const qos::Retention& b) {
  return {wider(a.age, b.age), wider(a.size, b.size)};
}

std::string retention_text(const qos::Retention& retention) {
  const std::string age = retention.age > 0s ? protocol::format_duration(retention.age) : "none";
  return retention.size > 0 ? fmt::format("{} and {} bytes", age, retention.size) : age;
}

std::string consent_key(std::string_view pattern) {
  return fmt::format("consent/{}", pattern);
}

/// A consent's value is this head, followed by consent_word() of each log.
std::string consent_head(qos::Overrides overrides) {
  return fmt::format("{}\n{}\n", overrides["retention"], overrides["retention_size"]);
}

std::string consent_word(LogId log) {
  return fmt::format("<{:x}>", static_cast<std::uint64_t>(log));
}

}  // namespace

bool keeps_less(const qos::Retention& a, const qos::Retention& b) {
  return longer(a, b) != a;
}

void give_consent(overlay::Overlay& overlay, const std::string& pattern,
                  const qos::Overrides& overrides, const std::set<LogId>& logs, WallTime now) {
  std::string consent = consent_head(overrides);
  for (const LogId log : logs) consent += consent_word(log);
  if (!logs.empty()) {
    overlay.write_registry(consent_key(pattern), std::move(consent), now);
  } else if (overlay.registry().find(consent_key(pattern)) != nullptr) {
    overlay.write_registry(consent_key(pattern), std::nullopt, now);
  }
}

std::optional<qos::Retention> LogCleaner::of_policy(const std::string& pattern,
                                                    const qos::Overrides& overrides) const {
  try {
    const qos::Policy policy = qos::overridden_policy(from_file_, pattern, overrides);
    if (policy.delivery == qos::Delivery::durable) return policy.retention;
  } catch (const protocol::InputError&) {
    // A newer release wrote the overrides, and nothing is deleted on a guess.
    return std::nullopt;
  }
  return std::nullopt;
}

qos::Retention LogCleaner::review(LogId log, const LogRecord& record, Role role) {
  const qos::Overrides overrides = qos::overrides_of(overlay_.registry(), record.pattern);
  const std::optional<qos::Retention> policy = of_policy(record.pattern, overrides);
  const wire::RegistryEntryT* consent = overlay_.registry().find(consent_key(record.pattern));
  const bool consented = consent != nullptr &&
                         consent->value.starts_with(consent_head(overrides)) &&
                         consent->value.find(consent_word(log)) != std::string::npos;
  qos::Retention wanted = policy.value_or(record.retention);
  if (role == Role::copy || (role == Role::untended && !consented))
    wanted = longer(wanted, record.retention);

  LogState& state = states_.of(log);
  const qos::Retention old = state.retention.value_or(record.retention);
  qos::Retention kept = consented || storage_.extent(log).bytes == 0 ? wanted : longer(old, wanted);
  std::optional<qos::Retention> filed = state.filed;
  if (role == Role::origin && policy) {
    filed = qos::overridden_policy(from_file_, record.pattern, {}).retention;
    if (!overrides.contains("retention") && (!state.filed || state.filed->age != filed->age))
      kept.age = wanted.age;
    if (!overrides.contains("retention_size") && (!state.filed || state.filed->size != filed->size))
      kept.size = wanted.size;
  }
  if (state.retention != kept || state.filed != filed) {
    state.retention = kept;
    state.filed = filed;
    states_.save(log);
  }
  report(log, record, old, role == Role::origin ? wanted : kept);
  return kept;
}

void LogCleaner::report(LogId log, const LogRecord& record, qos::Retention old,
                        qos::Retention wanted) {
  const qos::Retention kept = applied(log);
  if (kept != old && storage_.extent(log).bytes > 0) {
    overlay_.effects().log(
        overlay::Severity::info, "the retention of the log of {} from {} is now {}, not {}",
        protocol::quote(record.pattern), record.origin, retention_text(kept), retention_text(old));
  }
  if (kept == wanted) {
    declined_.erase(log);
  } else if (const auto [told, fresh] = declined_.try_emplace(log, wanted);
             fresh || std::exchange(told->second, wanted) != wanted) {
    overlay_.effects().log(
        overlay::Severity::warning,
        "the policy of {} has a retention of {} that was set without this broker's log in "
        "view, as in another overlay; the log keeps its {} until `plait topic set` says so",
        protocol::quote(record.pattern), retention_text(wanted), retention_text(kept));
  }
}

qos::Retention LogCleaner::applied(LogId log) const {
  const LogRecord* record = directory_.find(log);
  return states_.find(log).retention.value_or(record != nullptr ? record->retention
                                                                : qos::Retention());
}

std::map<LogId, std::uint64_t> LogCleaner::doomed(const std::string& pattern,
                                                  const qos::Overrides& overrides, Instant now) {
  states_.mark_all(now);
  const std::optional<qos::Retention> policy = of_policy(pattern, overrides);
  std::map<LogId, std::uint64_t> counts;
  for (const auto& [log, record] : directory_.logs()) {
    if (record.pattern != pattern || !record.is_kept_by(overlay_.self().name)) continue;
    std::uint64_t& count = counts[log];
    const store::LogExtent extent = storage_.extent(log);
    if (!policy || extent.bytes == 0) continue;
    const LogState& state = states_.find(log);
    const auto [age, size] = *policy;
    if (wider(age, applied(log).age) != age) {
      const Duration limit = storage_.clock().presumed_at(now) - age + doom_horizon;
      count = state.epochs.count(extent.trimmed, state.ages.perhaps_taken_by(limit));
    }
    if (wider(size, applied(log).size) != size && extent.bytes > size) {
      const double share = 1 - static_cast<double>(size) / static_cast<double>(extent.bytes);
      const auto all = static_cast<double>(state.epochs.count(extent.trimmed, extent.end));
      count = std::max(count, static_cast<std::uint64_t>(std::ceil(share * all)));
    }
  }
  return counts;
}

void LogCleaner::advance(Instant now) {
  if (now < trim_at_) return;
  trim_at_ = now + trim_interval;
  states_.mark_all(now);
  for (const auto& [log, extent] : storage_.logs()) {
    if (extent.bytes == 0) continue;
    const auto [age, size] = applied(log);
    const std::uint64_t floor =
        age > 0s ? states_.find(log).ages.taken_by(storage_.clock().at(now) - age) : 0;
    const std::uint64_t awaited = storage_.full() ? UINT64_MAX : awaited_from(log);
    const store::Trim trim{.log = log,
                           .size = size > 0 ? size : UINT64_MAX,
                           .floor = std::min({floor, awaited, extent.end})};
    if (trim.floor > extent.trimmed || extent.bytes > trim.size) storage_.trim(trim);
  }
}

}  // namespace plait::broker::durable
