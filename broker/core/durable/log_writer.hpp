// The logs that start at this broker. A durable batch is given its place, synced, and only then
// sent on; it is safe once enough other brokers have fetched and synced it too.
//
// When the overlay shows that the store has gone back, all of its logs are closed and new ones
// begun, so that what the copies hold beyond the store's end stays readable. A retry whose first
// copy lies in such a former log is not stored again, and is safe once that log has been copied.
// The same holds for a duplicate, whose id another message has. If that is in this broker's copy of
// another's log, two stores have it already.
#pragma once

#include "broker/core/durable/log_cleaner.hpp"
#include "broker/core/durable/log_ids.hpp"
#include "qos/arrival.hpp"
#include "qos/lanes/lane_table.hpp"

namespace plait::broker::durable {

class LogWriter {
 public:
  /// For each part: `stored`, for those of its messages that are no retries, and then `safe` or, if
  /// its copies never came, `refused`; or only `refused`, perhaps for some of them. Duplicates are
  /// only ever `duplicate`, once their firsts are safe, or `refused`.
  struct News {
    enum class Kind : std::uint8_t { stored, safe, duplicate, refused };
    Kind kind;
    LaneId lane;
    /// Its batch has its place only when it is `stored`.
    qos::Arrival part;
    std::string reason{};
    /// For duplicates: their firsts that another incarnation may have stored, and not retained.
    std::vector<qos::Arrival> firsts{};
  };

  LogWriter(overlay::Overlay& overlay, routing::Router& router, const qos::LaneTable& lanes,
            LogDirectory& directory, store::Storage& storage, LogStates& states,
            LogCleaner& log_cleaner, protocol::Random& random)
      : overlay_(overlay),
        router_(router),
        lanes_(lanes),
        directory_(directory),
        storage_(storage),
        states_(states),
        log_cleaner_(log_cleaner),
        random_(random),
        ids_(overlay.self().name, directory, storage) {}

  /// If `ordered`, a message is refused if the log has a later one of its publisher.
  void append(LaneId lane, const std::string& pattern, const qos::Arrival& part, bool ordered);
  /// Oldest first, for the caller to take from the front.
  std::deque<News>& news() { return news_; }
  /// Some part has not been reported as stored or refused yet.
  [[nodiscard]] bool storing() const {
    return unsynced_ > 0 || !waiting_.empty() || !news_.empty();
  }

  /// Whether the log is this broker's, and grows.
  [[nodiscard]] bool writes(LogId log) const;
  /// Whether it keeps the log's record: it writes it, is about to, or has parts to finish.
  [[nodiscard]] bool tends(LogId log) const;
  /// It is no longer written, but its last parts have yet to be synced.
  [[nodiscard]] bool is_closing(LogId log) const;
  /// Whether it is the log that this store would write for the pattern.
  [[nodiscard]] bool is_current(LogId log, std::string_view pattern) const {
    return storage_.present() && log == ids_.of(pattern);
  }
  /// Enters into the record of a former log what this incarnation took there, unaware of a
  /// rollback.
  void state_branch(LogId id, LogRecord& record) const;
  [[nodiscard]] bool has_appended(LogId log) const;
  /// A copy has messages of the log that this store lacks, and has gone on past.
  [[nodiscard]] bool has_passed_a_copy(LogId log) const { return passed_.contains(log); }
  /// This incarnation has found that its store was rolled back.
  [[nodiscard]] bool rolled_back() const { return rolled_back_; }
  /// Grows whenever tends() may have changed.
  [[nodiscard]] std::uint64_t version() const { return reviews_; }
  /// While the broker retires, its logs are closed and publishes are refused.
  void set_retiring(bool retiring);

  /// That broker has synced all below `end`.
  void handle_copied(LogId log, BrokerId holder, std::uint64_t end);
  /// At an edge: the core has stored all below `end`, with as many copies as its policy asks for.
  void handle_uploaded(LogId log, std::uint64_t end);
  /// At an edge that was in the core, which has its logs from then.
  void leave_logs_behind() { ids_.renew(random_.next()); }
  void handle_policies() { review_at_ = {}; }

  void advance(Now now);
  [[nodiscard]] Instant next_deadline() const { return news_.empty() ? review_at_ : Instant(); }

 private:
  struct Unsafe {
    /// The part's end in its own log, or 0 if other logs have all of it.
    std::uint64_t end;
    /// The ends of the other logs that have some of it.
    std::map<LogId, std::uint64_t> elsewhere;
    LaneId lane;
    qos::Arrival part;
    Instant since;
    /// They are not among the part's `wanted`.
    protocol::Selection duplicates;
    std::vector<qos::Arrival> firsts;
  };
  struct Waiting {
    LaneId lane;
    std::string pattern;
    qos::Arrival part;
    bool ordered;
  };
  struct Copy {
    std::optional<std::uint64_t> end;
    /// When it last fetched, or was chosen.
    Instant heard;
    /// The copy is in sync: it has all that was acknowledged.
    bool whole = false;
  };
  enum class Phase : std::uint8_t {
    closed,
    /// Waiting to hear whether a copy is ahead of the store, which would show a rollback.
    checking,
    open
  };
  struct OwnLog {
    std::uint64_t next = 0;
    WallTime newest{};
    Phase phase = Phase::closed;
    /// This incarnation has begun its leader epoch.
    bool appended = false;
    /// Where it may part from a lost branch: at the start of this incarnation, unless a copy shows
    /// more.
    std::uint64_t fork = 0;
    std::size_t unsynced = 0;
    /// When a copy last grew.
    Instant progressed{};
    std::size_t copies = 1;
    /// There are enough brokers with a store.
    bool possible = true;
    std::map<std::string, Copy> others{};
    /// This broker's logs that can have its topics, and whether each is for the same policy.
    std::map<LogId, bool> family{};
    /// Those, and the others with its topics of which this broker keeps a copy.
    std::vector<LogId> id_logs{};
    std::deque<Unsafe> unsafe{};
    /// Nothing from here on has been acknowledged.
    std::uint64_t acknowledged = 0;
    std::uint64_t uploaded = 0;
  };

  void handle_synced(LogId id, LaneId lane, qos::Arrival placed, const std::string& failure,
                     const store::Addition& addition, Instant now);
  std::vector<qos::Arrival> firsts_to_retain(const store::Addition& addition);
  OwnLog& own_log(LogId log);
  [[nodiscard]] bool has_its_copies(const OwnLog& log, const Unsafe& part);
  void release(OwnLog& log);
  void give_up_waiting(OwnLog& log, Instant now);
  void review(Now now);
  /// The overlay knows more of the log than the store has.
  [[nodiscard]] bool is_behind_record(const qos::Policy& policy) const;
  void begin_new_logs();
  void review_open(const qos::Policy& policy, Now now);
  void write_record(LogId id, OwnLog& log, LogRecord record, Now now);
  void choose_holders(OwnLog& log, Instant now);

  overlay::Overlay& overlay_;
  routing::Router& router_;
  const qos::LaneTable& lanes_;
  LogDirectory& directory_;
  store::Storage& storage_;
  LogStates& states_;
  LogCleaner& log_cleaner_;
  protocol::Random& random_;
  LogIds ids_;

  std::map<LogId, OwnLog> logs_;
  /// How much of each of this broker's logs the others have, whether or not it tends that log.
  std::map<LogId, std::map<BrokerId, std::uint64_t>> copied_;
  std::set<LogId> passed_;
  /// Parts for logs that are being checked. Their publishers' windows bound them.
  std::vector<Waiting> waiting_;
  bool rolled_back_ = false;
  bool retiring_ = false;
  std::uint64_t reviews_ = 0;
  std::size_t unsynced_ = 0;
  std::deque<News> news_;
  std::uint64_t reviewed_ = 0;
  Instant review_at_ = never;
  Now now_{};
};

}  // namespace plait::broker::durable
