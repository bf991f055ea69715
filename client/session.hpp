// A client's side of the protocol, with no sockets, clocks or threads. It outlives connections. A
// shell (the SDK's I/O thread, or the simulator) drives it from one thread at a time:
//
//   1. Dial a broker, and report what happens to the connection with the handle_* calls.
//   2. Call advance(), at the latest at next_deadline().
//   3. Take every event of poll_event(). After Disconnected, close the connection and dial again.
//      Hand each Delivered's receipt to consume() once the application is through with it.
//   4. Whenever the connection can take bytes, write what poll_output() gives.
//   5. After Invited, dial a second connection for scout(). After Stayed, close that. After a
//      Connected that is `handed_over`, close the first, and go on with the second.
//
// The application's calls may come at any time, connected or not.
#pragma once

#include <deque>
#include <map>
#include <optional>

#include "client/publisher.hpp"
#include "client/scout.hpp"
#include "client/session_events.hpp"
#include "client/subscriber.hpp"
#include "protocol/wire/frame.hpp"

namespace plait::client {

struct Login {
  std::string user;
  std::string password;
};

/// Throws InputError unless a hello can carry it.
void check_login(const Login& login);

class Session {
 public:
  /// The publisher id and the secret follow from `seed`. `name` is for the broker's logs.
  Session(std::string name, std::uint64_t seed, Login login = {}, bool movable = true);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  [[nodiscard]] PublisherId publisher() const { return hello_.publisher; }
  /// Between Connected and Disconnected.
  [[nodiscard]] bool connected() const { return state_ == State::open; }

  void handle_connected(Instant now);
  /// Both do nothing once the connection is over.
  void handle_bytes(ByteView bytes, Instant now);
  void handle_closed(std::string_view reason, bool rejected = false);

  /// Null unless a second connection is wanted. Call advance() after telling it anything.
  Scout* scout() { return handover_ && handover_->scout ? &*handover_->scout : nullptr; }

  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const;

  std::optional<Event> poll_event();
  [[nodiscard]] bool has_output() const;
  /// Appends the next bytes, usually no more than 256 KiB. Ask only when the bytes before have been
  /// written: until then batches go on filling.
  void poll_output(Bytes& out, Instant now);

  /// False if a window is full. Throws InputError. Attributes are as append_attribute writes them.
  bool try_publish(const protocol::MessageView& message, Watch* watch = nullptr) {
    return publisher_.try_publish(message, watch);
  }
  /// A sequence number for flushed(), past all that has been published so far.
  std::uint64_t flush_mark() { return publisher_.seal(); }
  [[nodiscard]] bool flushed(std::uint64_t mark) const {
    return publisher_.acknowledged_below(mark);
  }
  /// In messages.
  [[nodiscard]] std::uint64_t unacknowledged() const { return publisher_.unacknowledged(); }

  /// `spec` has passed check_subscription(); the broker refuses one that has not.
  SubscriptionId subscribe(SubscriptionSpec spec) { return subscriber_.subscribe(std::move(spec)); }
  /// A member of a group gives back what it was sent from `unread` on, or else what is yet to
  /// arrive. Call it before consuming the receipts of those messages.
  void unsubscribe(SubscriptionId id, std::optional<Position> unread = {}) {
    subscriber_.unsubscribe(id, unread);
  }
  /// Whether the receipt is from the session that the broker has now.
  [[nodiscard]] bool current(Receipt receipt) const { return subscriber_.current(receipt); }
  [[nodiscard]] bool confirmed(SubscriptionId id) const { return subscriber_.confirmed(id); }
  /// Once for each Delivered, in any order, also after unsubscribing.
  void consume(Receipt receipt) { subscriber_.consume(receipt); }
  /// Tells the broker that the application takes messages, however few.
  void handle_progress() { subscriber_.handle_progress(); }
  /// How long the broker waits for a client that takes nothing.
  [[nodiscard]] Duration stuck_after() const { return stuck_after_; }
  void pause(SubscriptionId id, bool paused) { subscriber_.pause(id, paused); }

  /// For a message of a subscription that `settles`, also after unsubscribing. It does nothing
  /// unless that is a job of the session that the broker has now.
  void settle(const Message& job, const Settlement& settlement) {
    subscriber_.settle(job, settlement);
  }
  /// The application has taken all of this member's jobs, and waits for another.
  void demand(SubscriptionId id) { subscriber_.demand(id); }
  /// How many verdicts settle() has taken, and how many of them are output already, or void.
  [[nodiscard]] std::uint64_t verdicts_given() const { return subscriber_.settlements().given(); }
  [[nodiscard]] std::uint64_t verdicts_output() const {
    return subscriber_.settlements().written();
  }

  /// `arguments` alternates names and values. It is sent once there is a connection, and Answered
  /// follows unless it is cancelled. Throws InputError if it is too large.
  RequestId request(std::string command, std::vector<std::string> arguments);
  void cancel(RequestId id) { requests_.erase(id); }

  /// Ends the session for good. If there is a connection, the last output is a Close frame.
  /// Results that are still owed come as events.
  void close();

 private:
  enum class State : std::uint8_t { offline, greeting, open, closed };
  static constexpr Duration scouting_limit = 3s;
  /// For a broker that does not say.
  static constexpr Duration default_stuck_after = 1500ms;

  struct Handover {
    Handover(std::uint64_t of_invitation, std::uint64_t so_far)
        : ticket(of_invitation), changes(so_far) {}

    std::uint64_t ticket;
    /// Subscriber::changes() when the scout copied the subscriptions.
    std::uint64_t changes;
    std::optional<Scout> scout;
    /// The old broker has been sent Step::leave.
    bool leaving = false;
    /// Its last frame, Step::cut, and when that arrived.
    wire::TransferT cut;
    Instant cut_at = never;

    [[nodiscard]] Instant deadline() const {
      if (cut_at != never) return cut_at + scouting_limit;
      return scout && !leaving ? scout->began() + scouting_limit : never;
    }
  };

  /// The session that the old broker keeps until the new one sends Step::settled.
  struct Fallback {
    std::string broker;
    Incarnation incarnation;
    std::uint64_t received;
    std::uint64_t changes;
  };

  void handle_frame(protocol::Frame& frame);
  void handle_welcome(const wire::WelcomeT& welcome);
  void handle_close(const wire::CloseT& close);
  void handle_reply(const wire::ReplyT& reply, ByteView body);
  void handle_invite(wire::InviteT invite);
  void handle_transfer(const wire::TransferT& transfer);
  void advance_handover(Instant now);
  void abort_handover(const std::string& reason);
  void move_on();
  /// When a connection ends, goes back to the old broker's session if there is one. Says if it did.
  bool fall_back();
  /// Whether publishes and requests are being kept for the next broker.
  [[nodiscard]] bool holds_back() const {
    return handover_ && handover_->scout && handover_->scout->ready();
  }
  [[nodiscard]] bool online() const { return state_ == State::greeting || connected(); }

  State state_ = State::offline;
  /// Its `incarnation` is that of the broker whose session there is to resume.
  wire::ClientHelloT hello_;
  std::string broker_;
  /// What that broker said as it closed, which explains a gap if the session turns out to be gone.
  std::string close_reason_;
  protocol::FrameReader reader_;
  /// A hello, a heartbeat or a farewell.
  Bytes urgent_;
  Instant last_heard_;
  Instant heartbeat_at_ = never;
  Duration stuck_after_ = default_stuck_after;
  /// When credit was last sent, and until when more is delayed during a burst of frames.
  Instant credited_at_ = Instant::min();
  Instant credit_delayed_until_ = never;

  std::optional<Handover> handover_;
  std::optional<Fallback> fallback_;

  std::deque<Event> events_;
  Publisher publisher_{events_};
  Subscriber subscriber_{events_};

  /// Each request's frame, which is empty once it has been written.
  std::map<RequestId, Bytes> requests_;
  std::uint32_t last_request_ = 0;
};

}  // namespace plait::client
