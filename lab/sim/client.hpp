// A real client Session on a simulated machine, with the application around it: one that publishes
// as fast as its windows allow and consumes at a set pace.
#pragma once

#include <deque>
#include <map>
#include <span>

#include "client/session.hpp"
#include "lab/sim/host.hpp"

namespace plait::lab::sim {

/// What one subscription has been told.
struct Inbox {
  SubscriptionId id = SubscriptionId::none;
  /// The newest one.
  std::optional<client::Confirmed> confirmation;
  std::vector<Message> messages;
  std::vector<Gap> gaps;
  std::vector<BudgetNotice> notices;
  std::vector<wire::FieldNoticeT> field_notices;
  /// If set, it takes the messages, and they are not kept.
  std::function<void(const Message&)> on_message;

  [[nodiscard]] std::vector<std::string> payloads() const;
};

class Client : public Host {
 public:
  /// Gets every broker incarnation that may have taken the message. The last acknowledged it.
  using OnAcknowledged = std::function<void(std::span<const Instance>)>;

  /// It dials the first of `brokers` at once, and the next whenever a dial fails.
  Client(Network& network, const std::string& name, std::vector<protocol::Address> brokers);

  /// A message that meets a full window waits, and holds up only its own topic.
  void publish(const std::string& topic, Bytes payload, Bytes attributes = {},
               OnAcknowledged on_acknowledged = {});
  /// The same for a retained message.
  void retain(const std::string& topic, Bytes payload, Bytes properties = {},
              OnAcknowledged on_acknowledged = {});
  /// Includes the messages that wait for a window.
  [[nodiscard]] std::size_t unacknowledged() const { return waiting_ + session_.unacknowledged(); }

  /// The inbox lives as long as the client.
  Inbox& subscribe(std::string pattern, std::string filter = {}, Duration budget = {});
  Inbox& subscribe(client::SubscriptionSpec spec);
  /// An administrative command. Its answer comes to `on_event`.
  void request(std::string command, std::vector<std::string> arguments);
  void unsubscribe(const Inbox& inbox);
  /// As Session::settle() and Session::demand().
  void settle(const Message& job, const client::Settlement& settlement) {
    session_.settle(job, settlement);
    wake();
  }
  void demand(const Inbox& inbox) {
    session_.demand(inbox.id);
    wake();
  }
  /// Bytes a second that the application gets through. With zero it is stuck.
  void set_pace(std::optional<std::size_t> pace);

  /// Drops the connection and goes on at the next broker.
  void move_on();
  /// Ends its process for good.
  void kill(Peers peers = Peers::reset) { halt(peers); }

  [[nodiscard]] bool connected() const { return session_.connected(); }
  /// Where it is connected, or last was.
  [[nodiscard]] const Instance& broker() const { return visited_.back(); }
  /// Why each connection ended.
  [[nodiscard]] const std::vector<std::string>& disconnections() const { return disconnections_; }

  /// If set, it sees each event of the session before the inboxes do.
  std::function<void(const client::Event&)> on_event;

 private:
  struct Outgoing {
    Bytes payload;
    Bytes attributes;
    OnAcknowledged on_acknowledged;
    Bytes properties{};
    bool retain = false;
  };

  /// What went into the session in one turn.
  struct Flush {
    std::uint64_t mark = 0;
    std::size_t first_visit = 0;
    std::vector<OnAcknowledged> callbacks;
  };

  void on_connected(ConnectionId connection) override;
  void on_bytes(ConnectionId connection, ByteView bytes) override;
  void on_closed(ConnectionId connection, std::string_view reason) override;
  void advance() override;
  void poll_output(ConnectionId connection, Bytes& out) override;
  [[nodiscard]] Instant next_deadline() const override;

  void handle(const client::Event& event);
  void adopt_scout();
  ConnectionId dial_next(const protocol::Address& address);
  void hang_up();
  void redial();
  void consume();
  void offer();

  client::Session session_;
  std::vector<protocol::Address> brokers_;
  std::size_t choice_ = 0;
  ConnectionId connection_ = ConnectionId::none;
  /// The second connection of a hand-over, and the broker that the last one was from.
  ConnectionId spare_ = ConnectionId::none;
  protocol::Address spare_address_;
  Instance spare_incarnation_;
  bool spare_open_ = false;
  std::size_t last_choice_ = 0;
  std::uint64_t dials_ = 0;
  /// When to dial, or to give up a dial.
  Instant dial_at_;
  bool welcomed_ = true;
  Instance answering_;
  std::vector<Instance> visited_;
  std::vector<std::string> disconnections_;

  std::map<std::string, std::deque<Outgoing>> outbox_;
  std::size_t waiting_ = 0;
  std::deque<Flush> flushes_;

  std::map<SubscriptionId, Inbox> inboxes_;
  std::deque<std::pair<client::Receipt, std::size_t>> unconsumed_;
  std::optional<std::size_t> pace_;
  Instant busy_until_;
};

}  // namespace plait::lab::sim
