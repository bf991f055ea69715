// Request and reply, as in MQTT 5.0 (section 4.10). A client has one subscription for all replies,
// made at its first request, and tells them apart by their correlation data. A request waits here
// until that subscription is confirmed and its window has room. Unless it says otherwise, a method
// needs the client's lock held.
#pragma once

#include <atomic>
#include <map>
#include <set>

#include "client/callbacks.hpp"
#include "client/session.hpp"
#include "protocol/properties.hpp"

namespace plait::client {

/// Past either, a request is refused at once.
inline constexpr std::size_t max_asks = 1 << 18;
inline constexpr std::size_t max_unsent_ask_bytes = 64 * MiB;

struct Ask {
  std::uint64_t number = 0;
  std::string topic;
  /// The request, until it is published.
  Bytes record;
  Duration timeout{};
  Instant deadline = never;
  ResultHandler on_result{};
  /// Its outcome goes to one of these: a callback, or a thread that waits for `*waiter`.
  ReplyHandler on_reply{};
  std::optional<ReplyOutcome>* waiter = nullptr;
};

class Asks {
 public:
  /// Throws InputError for a bad `prefix`.
  Asks(Session& session, Callbacks& callbacks, std::string_view prefix);

  /// Gives the message its number and its properties. Throws InputError. This alone needs no lock.
  Ask prepare(protocol::MessageView message, protocol::Properties properties, Duration timeout);
  /// Says whether next_deadline() has moved. Throws InputError at a limit, and leaves `ask` whole.
  bool start(Ask&& ask);
  /// Does nothing for a request that is over.
  void fail(std::uint64_t number, std::exception_ptr error);
  void fail_all(const std::exception_ptr& error);

  [[nodiscard]] bool waiting() const { return !asks_.empty(); }
  /// The events of this subscription belong here, and to no mailbox.
  [[nodiscard]] SubscriptionId subscription() const { return subscription_; }
  void handle(const Confirmed& confirmed);
  void handle(const Delivered& delivered);
  void handle(const AskRefused& refused);

  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const {
    return deadlines_.empty() ? never : deadlines_.begin()->first;
  }

 private:
  /// Publishes as many of one topic's requests as there is room for. Says whether that was all.
  bool send(std::set<std::uint64_t>& numbers);
  void finish(std::uint64_t number, ReplyOutcome outcome);

  Session& session_;
  Callbacks& callbacks_;
  const std::string reply_topic_;
  std::atomic<std::uint64_t> last_number_ = 0;
  SubscriptionId subscription_ = SubscriptionId::none;
  std::map<std::uint64_t, Ask> asks_;
  std::set<std::pair<Instant, std::uint64_t>> deadlines_;
  /// By topic, so that one whose window is full holds up no other.
  std::map<std::string, std::set<std::uint64_t>> unsent_;
  std::size_t unsent_bytes_ = 0;
};

}  // namespace plait::client
