// Applies retention to the logs in this broker's store, by the store's clock.
//
// A longer retention applies at once. A shorter one would delete messages, so each holder of a log
// applies it only on an operator's decision: a consent that `plait topic` has left in the registry
// and that names the log, or a change to the settings file of the log's origin. The policies that
// come with another overlay have neither.
#pragma once

#include "broker/core/durable/log_directory.hpp"
#include "broker/core/durable/log_states.hpp"
#include "qos/budgets/overrides.hpp"

namespace plait::broker::durable {

/// Whether `a` drops anything that `b` keeps.
bool keeps_less(const qos::Retention& a, const qos::Retention& b);

/// Lets these logs follow the pattern's retention for as long as it has these overrides. Throws
/// InputError if the registry is full.
void give_consent(overlay::Overlay& overlay, const std::string& pattern,
                  const qos::Overrides& overrides, const std::set<LogId>& logs, WallTime now);

class LogCleaner {
 public:
  LogCleaner(overlay::Overlay& overlay, const std::vector<qos::Policy>& from_file,
             LogDirectory& directory, store::Storage& storage, LogStates& states)
      : overlay_(overlay),
        from_file_(from_file),
        directory_(directory),
        storage_(storage),
        states_(states) {}

  enum class Role : std::uint8_t { origin, copy, untended };
  /// Brings the retention that is applied to the log here up to date, and returns it.
  qos::Retention review(LogId log, const LogRecord& record, Role role);
  /// About how many messages of each log of the pattern would go from here at once, or within
  /// moments, under those overrides. Throws InputError.
  std::map<LogId, std::uint64_t> doomed(const std::string& pattern, const qos::Overrides& overrides,
                                        Instant now);

  /// At an edge: the offset from which the core has yet to get the log. Age takes none of that
  /// while the store has room.
  std::function<std::uint64_t(LogId)> awaited_from = [](LogId) { return UINT64_MAX; };

  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const { return storage_.logs().empty() ? never : trim_at_; }

 private:
  [[nodiscard]] std::optional<qos::Retention> of_policy(const std::string& pattern,
                                                        const qos::Overrides& overrides) const;
  [[nodiscard]] qos::Retention applied(LogId log) const;
  void report(LogId log, const LogRecord& record, qos::Retention old, qos::Retention wanted);

  overlay::Overlay& overlay_;
  const std::vector<qos::Policy>& from_file_;
  LogDirectory& directory_;
  store::Storage& storage_;
  LogStates& states_;
  /// The shorter retention that each log is known not to follow.
  std::map<LogId, qos::Retention> declined_;
  Instant trim_at_;
};

}  // namespace plait::broker::durable
