// Who holds which log, as the registry says. A log is what one broker's store has taken under one
// durable policy. Its origin writes its record while it tends the log; see LogReconciler for the
// rest.
#pragma once

#include "overlay/overlay.hpp"
#include "qos/budgets/policy.hpp"
#include "routing/paths/router.hpp"

namespace plait::broker::durable {

/// The offsets that a rolled-back origin gave out before it learned of the rollback. They lie below
/// the lost ones if its clock was behind, and readers of the lost ones then have to turn back.
struct Branch {
  std::uint64_t first = 0;
  std::uint64_t end = 0;

  bool operator==(const Branch&) const = default;
};

struct LogRecord {
  std::string origin;
  std::string pattern;
  qos::Retention retention{};
  /// The brokers that have all that was acknowledged, the origin first unless it has lost its
  /// store.
  std::vector<std::string> holders{};
  /// The brokers that have a part of the log, and are making a copy.
  std::vector<std::string> joining{};
  /// When it stopped growing; zero while it is open.
  WallTime closed{};
  /// The log has had a message, so its loss is a gap.
  bool used = false;
  /// Its holders have it from a backup or the like, so its end may be missing.
  bool cut_short = false;
  /// How many holders it should have.
  std::size_t copies = 1;
  /// If not 0, all that was acknowledged lies below. An origin that tends the log leaves it 0.
  std::uint64_t end = 0;
  /// It was closed because its origin's store had gone back, and is never opened again.
  bool rolled_back = false;
  Branch branch{};

  /// Nothing if this release cannot read it.
  static std::optional<LogRecord> decode(const std::string& encoded);
  [[nodiscard]] std::string encode() const;

  [[nodiscard]] bool open() const { return closed == WallTime(); }
  /// Some holder has had the log up to here.
  [[nodiscard]] std::uint64_t known_end() const { return std::max(end, branch.end); }
  [[nodiscard]] bool is_held_by(std::string_view broker) const;
  /// As a holder, or in part.
  [[nodiscard]] bool is_kept_by(std::string_view broker) const;
  bool operator==(const LogRecord&) const = default;
};

inline constexpr std::string_view log_prefix = "log/";

/// Under the first key a broker is asked to retire, and under the second it has. Each value begins
/// with the incarnation that is meant, as incarnation_text gives it. Any other incarnation of that
/// name erases both.
inline constexpr std::string_view retiring_prefix = "retiring/";
inline constexpr std::string_view retired_prefix = "retired/";
std::string incarnation_text(Incarnation incarnation);

/// Null if the registry lacks the key, or has only its tombstone.
const std::string* live_value(overlay::Overlay& overlay, std::string_view prefix,
                              const std::string& name);

class LogDirectory {
 public:
  explicit LogDirectory(overlay::Overlay& overlay) : overlay_(overlay) {}

  /// The results last until the registry changes.
  const std::map<LogId, LogRecord>& logs();
  const LogRecord* find(LogId log);
  /// Grows whenever a record may have changed.
  [[nodiscard]] std::uint64_t version() const;
  /// The same, and also when brokers gain a store, lose it or retire.
  [[nodiscard]] std::uint64_t basis() const;
  /// Readers take an origin's logs in the order of closing, so the time of closing never goes back.
  void close(LogRecord& record, WallTime now);
  /// A `record` of nullopt erases. Does nothing if the registry has it so. Throws InputError if
  /// that is full.
  void write(LogId log, const std::optional<LogRecord>& record, WallTime now);

  /// The names of the brokers that have a store, and are not leaving.
  [[nodiscard]] std::vector<std::string> stores() const;
  /// The other brokers that can be reached and could take a copy, nearest first.
  [[nodiscard]] std::vector<std::string> nearest_stores(routing::Router& router) const;
  void announce_store(bool present, WallTime now);
  [[nodiscard]] bool reachable(std::string_view broker) const {
    return overlay_.link_state().reachable(protocol::broker_id(broker));
  }
  [[nodiscard]] bool retired(const std::string& broker) const;
  /// It has retired, or is about to.
  [[nodiscard]] bool leaving(const std::string& broker) const;

 private:
  [[nodiscard]] bool names_incarnation(std::string_view prefix, const std::string& broker) const;

  overlay::Overlay& overlay_;
  std::uint64_t parsed_ = 0;
  std::map<LogId, LogRecord> logs_;
};

}  // namespace plait::broker::durable
