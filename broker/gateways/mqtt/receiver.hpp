// Takes what one session publishes. The messages of a read go to the Intake as a batch, and their
// PUBACKs and PUBRECs follow, in order, once it is on its way. MQTT has no other credit for QoS 0,
// so a connection is not read while too much of its session's waits.
//
// A stored session's QoS 2 message is a batch of its own, whose identity is saved before it is
// published (write-ahead logging). If the broker dies before it has noted the message as taken, the
// client's repeat is published under that identity, so logs and subscribers know it for a retry.
#pragma once

#include <boost/container/flat_set.hpp>

#include "broker/gateways/mqtt/channel.hpp"
#include "broker/gateways/mqtt/content.hpp"
#include "broker/gateways/mqtt/past_refusals.hpp"

namespace plait::broker::mqtt {

class Receiver {
 public:
  /// The broker's Receive Maximum.
  static constexpr std::uint32_t max_unfinished = 1024;

  Receiver(Session& session, Unsaved& unsaved, Intake& intake, overlay::Connections& connections,
           qos::Counters& counters)
      : session_(session),
        unsaved_(unsaved),
        intake_(intake),
        connections_(connections),
        counters_(counters) {}

  /// Whether the builder has to be flushed before that message, and again after it.
  [[nodiscard]] bool goes_alone(const Publish& publish) const {
    return session_.stored && publish.qos == 2;
  }
  /// Call flush() before the read ends, and whenever the builder is full. Throws Violation.
  void handle_publish(Channel& channel, const Publish& publish, BatchBuilder& builder);
  void flush(Channel& channel, BatchBuilder& builder, Now now);
  void handle_release(const Channel& channel, PacketId id);

  // `channel` is null while the client is away.

  /// Publishes the batches that have waited for a save.
  void advance(Channel* channel, Now now);
  void handle_admitted(Channel* channel, std::span<const std::uint64_t> first_sequences);
  void handle_unstored(Channel* channel, std::uint64_t first_sequence, const Refused& refused);

  /// The first refusal since the last call that no receipt can tell: at QoS 0, or in version 3.1.1.
  std::unique_ptr<Refusal> take_untold() { return std::move(untold_); }
  void handle_attached(Channel& channel);
  /// The client will repeat what it has no receipt for.
  void handle_detached();

  /// Call before the session is destroyed.
  void handle_end(Now now);
  /// Stops or resumes reading.
  void pace(Channel& channel);

  void save(stored::SessionT& record) const;
  void restore(const stored::SessionT& record);

  [[nodiscard]] bool idle() const { return waiting_.empty(); }
  [[nodiscard]] bool holds_batches() const { return held_ > 0; }
  [[nodiscard]] bool owes_receipts() const;

 private:
  struct Receipt {
    Acknowledgement packet;
    /// Its message's place in the batch, unless that is a repeat or was refused at once.
    std::optional<std::uint16_t> index;
    std::string cause{};
    /// The connection that was to get it is over.
    bool stale = false;
  };
  /// A QoS 2 message that awaits its PUBREL.
  struct Exchange {
    PublisherId publisher;
    std::uint64_t sequence;
    std::uint64_t digest;
    bool taken = false;
    /// It is from the store, and the client has not sent it to this incarnation.
    bool restored = false;
    bool repeated = false;
  };
  struct Waiting {
    std::uint64_t first_sequence;
    std::size_t bytes;
    std::vector<Receipt> receipts;
    std::uint16_t count;
    bool admitted;
    /// Set if its one message has the identity that an earlier incarnation gave it.
    std::optional<Exchange> former{};
    /// Kept only until it has gone to the Intake.
    Bytes records{};
    qos::SavePoint saved_at{};
  };

  bool was_refused(const Channel& channel, const Publish& publish);
  void submit(const Channel* channel, Waiting& batch, ByteView records, Now now);
  Waiting& find(std::uint64_t first_sequence);
  void refuse(const Channel* channel, Waiting& batch, const Refused& refused);
  void refuse(Receipt& receipt, const Refusal& refusal);
  void send_receipts(Channel* channel);
  void send_receipt(Channel& channel, const Receipt& receipt);

  Session& session_;
  Unsaved& unsaved_;
  Intake& intake_;
  overlay::Connections& connections_;
  qos::Counters& counters_;
  /// Of the batch that is being built.
  std::vector<Receipt> receipts_;
  std::optional<Exchange> former_;
  bool writes_ahead_ = false;
  std::unique_ptr<Refusal> untold_;
  boost::container::deque<Waiting> waiting_;
  /// The number of batches at the end of `waiting_` that have not gone to the Intake.
  std::size_t held_ = 0;
  std::size_t waiting_bytes_ = 0;
  std::uint64_t next_sequence_ = 1;
  /// The sequences below are those of earlier incarnations, which had these publishers.
  std::uint64_t first_own_sequence_ = 1;
  boost::container::flat_set<PublisherId> former_publishers_;
  std::map<PacketId, Exchange> unreleased_;
  PastRefusals past_refusals_{max_unfinished};
  /// Messages of this connection that count against the Receive Maximum.
  std::size_t unfinished_ = 0;
};

}  // namespace plait::broker::mqtt
