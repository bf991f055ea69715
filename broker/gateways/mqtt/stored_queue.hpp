// The store's copy of one session's outbox: a small row for each item, under the item's number.
#pragma once

#include <stored_sessions_generated.h>

#include "broker/core/deliver/spill.hpp"
#include "broker/gateways/mqtt/queued_batches.hpp"

namespace plait::broker::mqtt {

class StoredQueue {
 public:
  StoredQueue(std::uint64_t session, QueuedBatches& batches, store::Storage& storage)
      : session_(session), batches_(batches), storage_(storage) {}

  /// Takes the rows that the store has, by number, but for those whose messages it lacks. `grouped`
  /// says that the session is in a shared group. Throws WireError.
  std::vector<Outbox::Slot> restore(const std::map<std::uint64_t, Bytes>& rows, bool grouped,
                                    Spill& spill);

  /// Brings the rows up to date, but adds them only as long as `fits` says so. Returns the items
  /// that it has added.
  std::vector<const Outbox::Item*> save(Outbox& outbox,
                                        const std::function<bool(const Outbox::Slot&)>& fits);
  /// Takes back the rows that the last save added.
  void undo();
  /// Returns the keys of all rows, which are left for the caller to erase.
  std::vector<std::string> abandon();

  /// The items after this number have no rows yet.
  [[nodiscard]] std::uint64_t saved_through() const { return saved_through_; }

 private:
  struct Row {
    std::uint64_t number;
    QueuedBatches::Key batch;
  };

  Row put(const Outbox::Slot& slot);
  void erase(const Row& row);
  /// For items that were changed, taken out, or read back from a page.
  void revise(Outbox& outbox);

  std::uint64_t session_;
  QueuedBatches& batches_;
  store::Storage& storage_;
  boost::container::deque<Row> rows_;
  std::uint64_t saved_through_ = 0;
  std::uint64_t saved_before_ = 0;
};

}  // namespace plait::broker::mqtt
