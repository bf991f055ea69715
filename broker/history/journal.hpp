// The logs that start at this broker. A durable batch is given its place, synced, and only then
// sent on; it is safe once enough other brokers have fetched and synced it too.
#pragma once

#include "broker/history/log_directory.hpp"
#include "broker/store/storage.hpp"
#include "qos/arrival.hpp"
#include "qos/lane_table.hpp"

namespace plait::broker::history {

class Journal {
 public:
  /// For each part: `stored` unless it was a repeat, and then `safe`; or only `refused`.
  struct News {
    enum class Kind : std::uint8_t { stored, safe, refused };
    Kind kind;
    LaneId lane;
    /// Its batch has its place only when it is `stored`.
    qos::Arrival part;
    std::string reason{};
  };

  Journal(overlay::Overlay& overlay, routing::Router& router, const qos::LaneTable& lanes,
          LogDirectory& directory, store::Storage& storage)
      : overlay_(overlay),
        router_(router),
        lanes_(lanes),
        directory_(directory),
        storage_(storage) {}

  void append(const qos::LaneSpec& lane, const qos::Arrival& part);
  std::vector<News> take_news() { return std::exchange(news_, {}); }
  /// Some part has not been reported as stored or refused yet.
  [[nodiscard]] bool storing() const { return unsynced_ > 0 || !news_.empty(); }

  /// Whether the log is this broker's, and grows.
  [[nodiscard]] bool writes(LogId log) const;
  /// That broker has synced all below `end`.
  void handle_copied(LogId log, BrokerId holder, std::uint64_t end);
  void handle_policies() { review_at_ = {}; }

  /// Keeps the records of this broker's logs true. Call it in every turn once the broker is ready.
  void advance(Now now);
  [[nodiscard]] Instant next_deadline() const { return news_.empty() ? review_at_ : Instant(); }

 private:
  struct Unsafe {
    std::uint64_t end;
    LaneId lane;
    qos::Arrival part;
  };
  struct Copy {
    std::optional<std::uint64_t> end;
    /// When it last fetched, or was chosen.
    Instant heard;
    /// It has had all that was acknowledged.
    bool whole = false;
  };
  struct OwnLog {
    std::uint64_t next = 0;
    WallTime newest{};
    bool open = false;
    std::size_t copies = 1;
    /// There are enough brokers with a store.
    bool possible = true;
    std::map<std::string, Copy> others{};
    std::deque<Unsafe> unsafe{};
    /// Nothing from here on has been acknowledged.
    std::uint64_t acknowledged = 0;
  };

  [[nodiscard]] LogId id_for(std::string_view pattern) const;
  OwnLog& own_log(LogId log);
  void release(OwnLog& log);
  void review_open(const qos::Policy& policy, Now now);
  void choose_holders(OwnLog& log, Instant now);
  void review_foreign(LogId log, const LogRecord& record, Now now);
  void review_closed(LogId log, LogRecord record, WallTime now);

  overlay::Overlay& overlay_;
  routing::Router& router_;
  const qos::LaneTable& lanes_;
  LogDirectory& directory_;
  store::Storage& storage_;

  std::map<LogId, OwnLog> logs_;
  /// Since when the origins of these logs have been out of reach.
  std::map<LogId, Instant> orphans_;
  std::size_t unsynced_ = 0;
  std::vector<News> news_;
  std::uint64_t reviewed_ = 0;
  Instant review_at_ = never;
  Instant now_;
};

}  // namespace plait::broker::history
