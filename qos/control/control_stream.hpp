// The reliable stream of control messages between brokers, with go-back-N repair. Messages from one
// incarnation to another arrive once and in order, over whatever path there is, for as long as both
// live and neither has given the other up. They take turns with the traffic that has no budget.
// There is no limit, so a heavy sender has to watch backlog().
#pragma once

#include "protocol/wire/handler_table.hpp"
#include "qos/control/assignment.hpp"
#include "qos/control/request.hpp"
#include "qos/links/forwarder.hpp"

namespace plait::qos {

class ControlStream {
 public:
  /// A datagram's sender has no incarnation. A handler may throw WireError.
  using Handlers = protocol::HandlerTable<control::ContentUnion, const Instance&, Now>;

  ControlStream(overlay::Overlay& overlay, routing::Router& router, Forwarder& forwarder,
                Counters& counters)
      : overlay_(overlay), router_(router), forwarder_(forwarder), counters_(counters) {}

  /// `Content` is one of the types of control::Content. It may be for this broker.
  template <class Content>
  void send(const Instance& to, Content content) {
    send_message(to, message_of(std::move(content)));
  }
  /// Sends a small message at once, outside the stream. It may be lost.
  template <class Content>
  void send_datagram(BrokerId to, Content content) {
    send_datagram_message(to, message_of(std::move(content)));
  }
  /// The bytes that have not been acknowledged.
  [[nodiscard]] std::size_t backlog(const Instance& to) const;

  /// Each throws WireError.
  void handle_segment(const protocol::Frame& frame, Instant now);
  void handle_datagram(BrokerId from, const wire::ControlDatagramT& datagram);
  void handle_ack(BrokerId from, const wire::ControlAckT& ack, Instant now);
  /// Gives the messages that have arrived to their handlers.
  void deliver(const Handlers& handlers, Now now);

  /// Sends pending segments, polls and acknowledgements.
  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const;

 private:
  struct Arrived {
    Instance from;
    control::MessageT message;
  };
  struct Outgoing {
    std::uint32_t stream;
    std::uint32_t round = 0;
    /// The stream from offset `base` on. What is below `first` is trimmed from time to time.
    Bytes bytes{};
    std::uint64_t base = 0;
    /// As in wire::ControlSegment.
    std::uint64_t first = 0;
    std::uint64_t received = 0;
    std::uint64_t sent = 0;
    routing::Path path{};
    /// Asks for an acknowledgement.
    Request poll{{2, {150ms, 2s}}, never};

    [[nodiscard]] std::uint64_t end() const { return base + bytes.size(); }
    void trim();
  };
  struct Incoming {
    wire::ControlAckT ack{};
    /// The start of a message that is not yet whole.
    Bytes partial{};
    routing::Path way_back{};
    std::size_t unacknowledged = 0;
    Instant ack_at = never;
    Instant heard{};
  };

  template <class Content>
  static control::MessageT message_of(Content content) {
    control::MessageT message;
    message.content.Set(std::move(content));
    return message;
  }
  void send_message(const Instance& to, control::MessageT message);
  void send_datagram_message(BrokerId to, control::MessageT message);
  void read_messages(const Instance& from, Bytes& partial);
  void transmit(const Instance& to, Outgoing& out, Instant now);

  overlay::Overlay& overlay_;
  routing::Router& router_;
  Forwarder& forwarder_;
  Counters& counters_;
  std::map<Instance, Outgoing> outgoing_;
  std::map<Instance, Incoming> incoming_;
  std::vector<Arrived> arrived_;
  std::uint32_t streams_ = 0;
  std::uint64_t routes_ = 0;
};

}  // namespace plait::qos
