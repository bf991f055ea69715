// Who holds which log, as the registry says. A log is what one broker's store has taken under one
// durable policy. Its origin writes its record. Others only leave it, or erase it.
#pragma once

#include "overlay/overlay.hpp"
#include "qos/policy.hpp"

namespace plait::broker::history {

struct LogRecord {
  std::string origin;
  std::string pattern;
  qos::Retention retention{};
  /// The brokers that have all that was acknowledged, the origin first unless it has lost its
  /// store.
  std::vector<std::string> holders{};
  /// Those that are making a copy.
  std::vector<std::string> joining{};
  /// When it stopped growing; zero while it is open.
  WallTime closed{};
  /// It has had a message, so to lose it is to lose something.
  bool used = false;
  /// Its only holder has it from a backup, so its end may be missing.
  bool cut_short = false;

  [[nodiscard]] bool open() const { return closed == WallTime(); }
  [[nodiscard]] bool is_kept_by(std::string_view broker) const;
  bool operator==(const LogRecord&) const = default;
};

class LogDirectory {
 public:
  explicit LogDirectory(overlay::Overlay& overlay) : overlay_(overlay) {}

  /// The results last until the registry changes.
  const std::map<LogId, LogRecord>& logs();
  const LogRecord* find(LogId log);
  /// Grows whenever a record may have changed.
  [[nodiscard]] std::uint64_t version() const;
  /// No record erases. Does nothing if the registry has it so. Throws InputError if that is full.
  void write(LogId log, const std::optional<LogRecord>& record, WallTime now);

  /// The names of the brokers that have a store.
  [[nodiscard]] std::vector<std::string> stores() const;
  void announce_store(bool present, WallTime now);

 private:
  overlay::Overlay& overlay_;
  std::uint64_t parsed_ = 0;
  std::map<LogId, LogRecord> logs_;
};

}  // namespace plait::broker::history
