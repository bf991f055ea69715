// Writes one session's outbox as PUBLISH packets. An item stays in the outbox until its last
// message is acknowledged, so a message in flight is only a place there, and publishers wait for a
// client that is slow to acknowledge as they do for one that is slow to read.
#pragma once

#include "broker/gateways/mqtt/filter_table.hpp"

namespace plait::broker::mqtt {

class Sender {
 public:
  Sender(Session& session, Unsaved& unsaved, const FilterTable& filters, Intake& intake,
         queues::Members& members, overlay::Connections& connections, qos::Counters& counters)
      : session_(session),
        unsaved_(unsaved),
        filters_(filters),
        intake_(intake),
        members_(members),
        connections_(connections),
        counters_(counters) {}

  void write(Channel& channel, Bytes& out, Instant now);
  /// A PUBACK, PUBREC or PUBCOMP. Throws Violation.
  void handle_acknowledgement(const Channel& channel, Acknowledgement packet, Instant now);
  /// At QoS 0, if the client listens for notices.
  void tell(const Channel& channel, Bytes& out, ByteView notice) const;

  /// Whatever is in flight is to be sent again.
  void handle_attached();
  /// Its jobs have gone back to their queues, and are not sent again.
  void handle_detached();
  void handle_confirmed() { held_before_ = 0; }
  void handle_rights_changed();
  /// The group's messages that have not been sent go to its other members.
  void handle_left(GroupId group);
  /// The same for a client that is away, and for its unacknowledged messages at QoS 1 too.
  void handle_relieved(GroupId group);
  /// The session ends: its groups' unsent messages, and unacknowledged ones at QoS 1, go to others.
  void handle_end();

  void save(stored::SessionT& record) const;
  /// Restores the outbox too, which gets those items.
  void restore(const stored::SessionT& record, std::vector<Outbox::Slot> slots, Instant now);

  /// Nothing is left to write on this connection.
  [[nodiscard]] bool flushed() const;
  /// Flushed, and no PUBREL is still to come, without which a client may never hand a message over.
  [[nodiscard]] bool delivered() const;
  [[nodiscard]] bool in_flight() const { return !flights_.empty(); }
  /// The next message is durable, must not come twice, and has no row in the store yet. If it went
  /// now, a restart would read it from its log again.
  [[nodiscard]] bool awaits_row() const;

 private:
  using Stage = stored::Stage;

  /// One message, for all the subscriptions that it matches, or one notice.
  struct Delivery {
    std::uint64_t serial;
    std::uint16_t index;
    std::uint8_t qos = 0;
    bool retain = false;
    /// False if its subscriptions have ended.
    bool wanted = false;
    Stage stage = Stage::nothing;
    /// It counts against the Receive Maximum of this connection.
    bool counted = false;
    GroupId group{};
    /// The subscription identifiers, as properties.
    Bytes identifiers{};
    /// For a job of a work queue, the subscription that has to settle it.
    SubscriptionId member{};
  };

  /// Each returns false if the client's Receive Maximum, or the store, holds it up.
  bool resend_next(Channel& channel, Bytes& out, Instant now);
  bool send_next(Channel& channel, Bytes& out, Instant now);
  /// Returns false if the message is given up instead.
  bool put(Channel& channel, Bytes& out, Delivery& delivery, PacketId id, bool duplicate,
           Instant now);
  bool put_notice(const Channel& channel, Bytes& out, const Delivery& delivery, PacketId id,
                  bool duplicate, ByteView notice) const;
  /// Empty unless the item is a notice for a subscription that is still there.
  [[nodiscard]] std::string notice_in(const Outbox::Item& item) const;

  bool open_next(Instant now);
  void open(const QueuedDelivery& queued);
  [[nodiscard]] bool waits_for_suback();
  void finish(Delivery& flight);
  void consume(Instant now);
  void hand_back(const Delivery& delivery);
  /// Does nothing unless it is a job.
  void settle(const Delivery& delivery, wire::Verdict verdict, std::string reason, Instant now);

  [[nodiscard]] const qos::Arrival& arrival_of(const Delivery& delivery) const;
  [[nodiscard]] PacketId id_at(std::size_t position) const;

  Session& session_;
  Unsaved& unsaved_;
  const FilterTable& filters_;
  Intake& intake_;
  queues::Members& members_;
  overlay::Connections& connections_;
  qos::Counters& counters_;

  /// The messages of the item that is being written, and the first of them that has not been.
  std::vector<Delivery> ready_;
  std::size_t next_ready_ = 0;
  /// The store has that item, and so has to know what becomes of it.
  bool ready_lasts_ = true;
  /// Saves looking the item up for each message.
  bool may_await_row_ = true;
  bool took_at_qos_0_ = false;

  /// In flight, from the oldest unfinished one on. Their packet identifiers are consecutive.
  boost::container::deque<Delivery> flights_;
  std::uint64_t flights_before_ = 0;
  /// The number of flights that have been sent on this connection.
  std::size_t sent_ = 0;
  std::size_t counted_ = 0;

  /// Items up to this serial were taken under rights that have changed since.
  std::uint64_t recheck_through_ = 0;
  /// The unwritten items before this serial are only for subscriptions that await their SUBACK.
  std::uint64_t held_before_ = 0;
};

}  // namespace plait::broker::mqtt
