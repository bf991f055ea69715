// Keeps in the store the MQTT sessions that outlive their connections, and the wills of all others.
// A session has one record, and a row for each subscription and each item of its queue, so a save
// writes only what has changed.
//
// While the disk has no room for messages, queues grow in memory alone, and their records say so.
// The rows follow once there is room. If the broker has to start again before that, the session
// gets a gap, and reads its durable topics again from the first message that had no row. So such a
// message is sent before it has its row only at QoS 1.
#pragma once

#include "broker/gateways/mqtt/sessions.hpp"
#include "broker/gateways/mqtt/stored_queue.hpp"

namespace plait::broker::mqtt {

class Archive {
 public:
  /// Brings back the sessions that the store has. Throws WireError.
  Archive(Sessions& sessions, Subscriptions& subscriptions, const durable::DurableDelivery& durable,
          Spill& spill, store::Storage& storage, qos::SavePoints& saves, Now now);

  /// Asks for a save if there is room again, or rows are left to erase.
  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const {
    return ceiling_ && !storage_.full() ? retry_at_ : never;
  }

  void save();
  /// The last save could not be written. Its messages are taken back, so that the next may fit.
  void handle_failure();

 private:
  struct Saved {
    /// Names the session in keys. Its publisher ids share the upper half.
    std::uint64_t key;
    StoredQueue queue;
    std::set<SubscriptionId> subscriptions{};
    /// Those whose positions the last save has moved, or has held back.
    std::set<SubscriptionId> moving{};
  };
  using Rows = std::map<std::uint64_t, Bytes>;
  using Positions = std::map<SubscriptionId, std::map<LogId, std::uint64_t>>;

  void restore(std::uint64_t key, const stored::SessionT& session, const Rows& subscriptions,
               const Rows& items, Now now);
  void save(Client& client, Saved& saved);
  /// Returns where the durable messages begin that have no rows.
  Positions save_queue(Client& client, Saved& saved, stored::SessionT& record);
  void save_subscription(const Client& client, Saved& saved, SubscriptionId id,
                         const Positions& unsaved);
  void try_again(std::set<PublisherId>& sessions);
  void abandon_rows(Saved& saved);

  Sessions& sessions_;
  Subscriptions& subscriptions_;
  const durable::DurableDelivery& durable_;
  Spill& spill_;
  store::Storage& storage_;
  qos::SavePoints& saves_;
  QueuedBatches batches_;
  std::map<PublisherId, Saved> saved_;
  std::set<PublisherId> last_saved_;
  /// The sessions that have items without rows.
  std::set<PublisherId> incomplete_;
  /// Those whose clients wait for such a row. They try again whenever another session frees room.
  std::set<PublisherId> stalled_;
  /// While the disk is full, the size up to which the queued messages may grow.
  std::optional<std::size_t> ceiling_;
  Instant retry_at_;
  /// The rows of sessions that have ended. They go a few at a time.
  std::deque<std::string> garbage_;
};

}  // namespace plait::broker::mqtt
