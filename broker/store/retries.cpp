#include "broker/store/retries.hpp"

#include "broker/store/log_entry.hpp"

namespace plait::broker::store {
namespace {

class Comparison {
 public:
  explicit Comparison(const Entry& entry) : entry_(entry) {}

  void look_in(Store& store, const Suspect& suspect) {
    const auto compare = [&](std::uint64_t sequence, WallTime time, ByteView record) {
      if (!retry_) retry_ = LogEntry::from_store(entry_.log, entry_.frame);
      const protocol::Selection& messages = retry_->batch->present();
      if (sequence >= entry_.batch_first + messages.end()) {
        overtaken_ = overtaken_ || suspect.ordered;
        return false;
      }
      const protocol::Selection known =
          LogEntry::from_store(suspect.log, record).batch->present().shared_with(messages);
      if (known.empty()) return true;
      found_.known = found_.known.united(known);
      found_.logs.insert(suspect.log);
      found_.time = std::min(found_.time, time);
      return true;
    };
    store.scan_published(suspect.log, entry_.publisher, entry_.batch_first, compare);
  }

  Addition conclude(const Insert& insert) {
    using enum Addition::Kind;
    if (found_.known.empty()) {
      if (overtaken_) return {overtaken};
      return {insert(entry_) ? added : repeated};
    }
    found_.kind = repeated;
    const protocol::Selection rest = retry_->batch->present().without(found_.known);
    if (rest.empty()) return found_;
    retry_->batch = retry_->batch->part(rest, retry_->batch->place());
    if (insert(retry_->for_store(entry_.time))) found_.kind = added;
    return found_;
  }

 private:
  const Entry& entry_;
  /// Nearly every entry is new, and is never decoded.
  std::optional<LogEntry> retry_;
  Addition found_;
  bool overtaken_ = false;
};

}  // namespace

Addition add_what_is_new(Store& store, const Entry& entry, const Insert& insert) {
  Comparison comparison(entry);
  for (const Suspect& suspect : entry.suspects) comparison.look_in(store, suspect);
  return comparison.conclude(insert);
}

}  // namespace plait::broker::store
