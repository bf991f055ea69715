// A broker's store, in memory. It outlives the broker's crashes, but a commit that is under way at
// a crash is lost whole, or else is kept without the broker having heard so.
#pragma once

#include <deque>
#include <map>

#include "broker/node/node.hpp"
#include "protocol/base/random.hpp"

namespace plait::lab::sim {

class Disk final : public broker::store::Store {
 public:
  explicit Disk(std::uint64_t seed) : random_(seed) { contents_.id = random_.next(); }

  /// While true, there is no room but that of the reserve, which takes small values only.
  bool full = false;
  /// While true, every commit fails.
  bool broken = false;
  /// In bytes of entries, keys and values. A sixteenth of it is the reserve.
  std::size_t capacity = SIZE_MAX;
  [[nodiscard]] std::size_t used() const { return used_; }
  /// Of the commits since it was last cleared: the most bytes of one, and the most keys.
  struct Largest {
    std::size_t bytes = 0;
    std::size_t keys = 0;
  } largest;

  /// Ends the jobs that are due.
  void finish_jobs(broker::Node& node, Instant now);
  void take_jobs(broker::Node& node, Instant now);
  [[nodiscard]] Instant next_deadline() const {
    return jobs_.empty() ? never : jobs_.front().first;
  }
  void lose_power();
  /// What has been synced so far, as a snapshot of the volume would have it.
  [[nodiscard]] std::unique_ptr<Disk> copy();

  broker::store::Contents load() override;
  std::optional<Bytes> find(const std::string& key) override;
  void commit(broker::store::Commit& commit) override;
  broker::store::Room room() override {
    return {.for_entries = fits(1), .free = fits(1) ? capacity - capacity / 16 - used_ : 0};
  }
  std::uint64_t offset_at(LogId log, WallTime time) override;
  void scan(LogId log, std::uint64_t offset, const Visit& visit) override;
  bool scan_published(LogId log, PublisherId publisher, std::uint64_t first, std::uint64_t end,
                      const Visit& visit) override;
  std::optional<broker::store::FirstWithId> find_id(LogId log, ByteView key) override;

 private:
  struct Log {
    /// By their ends.
    std::map<std::uint64_t, broker::store::Entry> entries;
    /// The ends, by publisher and sequence.
    std::map<std::pair<PublisherId, std::uint64_t>, std::uint64_t> published;
    std::map<Bytes, broker::store::FirstWithId, std::less<>> ids;
  };

  bool insert(const broker::store::Entry& entry);

  /// Whether that many more bytes fit outside the reserve.
  [[nodiscard]] bool fits(std::size_t size) const {
    return !full && used_ + size <= capacity - capacity / 16;
  }
  [[nodiscard]] std::size_t size_under(const std::string& key) const;
  void check_room(const broker::store::Commit& commit) const;
  bool trim(const broker::store::Trim& trim, std::size_t& allowance);

  protocol::Random random_;
  std::size_t used_ = 0;
  broker::store::Contents contents_;
  std::map<LogId, Log> logs_;
  std::deque<std::pair<Instant, std::unique_ptr<broker::store::Job>>> jobs_;
};

}  // namespace plait::lab::sim
