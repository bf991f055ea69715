// A subscription and its options. The handle is safe from any thread and may outlive its client.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <plait/errors.hpp>
#include <plait/events.hpp>
#include <plait/message.hpp>

namespace plait {

namespace client {
class Core;
struct Mailbox;
}  // namespace client

/// A timeout that never passes.
inline constexpr std::chrono::nanoseconds forever = std::chrono::nanoseconds::max();

using MessageHandler = std::function<void(const Message&)>;

/// Fields are added at the end, so name the ones that you set: `{.filter = "altitude < 3000"}`.
/// The handlers run in order with the messages: on the callback thread, or inside next().
struct SubscribeOptions {
  /// An SQL condition. Empty passes everything.
  std::string filter{};
  /// The latency that this subscriber asks for on its pattern, from 1 us to 1 h. It steers routes
  /// while the client is connected, and expires this subscription's own timely messages.
  std::optional<std::chrono::nanoseconds> budget{};
  /// Without it a gap goes to the client's on_error.
  std::function<void(const Gap&)> on_gap{};
  /// Hears when no path from an origin can meet the budget, and when one can again.
  std::function<void(const BudgetNotice&)> on_budget{};
  /// The subscriptions with the same group and pattern share their messages: each goes to one of
  /// them, wherever in the overlay they are.
  std::string group{};
  /// Whether to start with the retained messages. A member of a group never does.
  bool retained = true;
  /// Where durable topics start: "earliest", a time in ISO 8601 or Unix time, or a position().
  /// Empty for now. With this or a name, there are no retained messages.
  std::string from{};
  /// The overlay keeps what was last acknowledged under this name of this user, and the
  /// subscription starts there. `from` counts only while the name is new.
  std::string name{};
  /// While this subscriber is behind, it skips to each topic's newest message, and is not told. It
  /// slows no publisher, and ends on each topic's last value. Not for a member of a group.
  bool latest = false;
  /// Only Message::ack() acknowledges a job. Otherwise so does the handler's return, or the same
  /// thread's next call of next() or unsubscribe(). Either way a handler's exception refuses it.
  bool manual_ack = false;
};

/// Destroying it unsubscribes.
class [[nodiscard]] Subscription {
 public:
  /// One that is not active.
  Subscription() = default;
  Subscription(Subscription&& other) noexcept = default;
  Subscription& operator=(Subscription&& other) noexcept;
  ~Subscription();

  /// Waits until every reachable broker knows the subscription, from when on no message is missed
  /// without a gap. False if the time passes or the subscription ends first. Throws Refused.
  [[nodiscard]] bool wait_confirmed(std::chrono::nanoseconds timeout = forever) const;
  /// The brokers that could not be told, as of the last confirmation.
  [[nodiscard]] std::vector<std::string> unreachable() const;

  /// The next message of a subscription that has no message handler. Nothing if the time passes or
  /// the subscription ends first. Throws Refused.
  std::optional<Message> next(std::chrono::nanoseconds timeout = forever);
  /// As next(0s), but gives nothing if it has told of a gap or a budget. The caller can then act on
  /// that before another message counts as handed over.
  std::optional<Message> poll();
  /// For another event loop: a file descriptor that is readable while next(0s) has something to
  /// give, to tell or to throw, or the subscription has ended. It lasts as long as this handle, and
  /// is not to be read or closed. With jobs it may also be readable because a call of next() is
  /// due, to acknowledge the last or to ask for more. Throws BadInput if there is a handler.
  [[nodiscard]] int descriptor();

  /// The place after the last message that has been handed over, as `from` takes it. In a message
  /// handler that is the handler's own message. Call it once the subscription is confirmed.
  [[nodiscard]] std::string position() const;
  /// Saves that place under the subscription's name, and returns once the broker has stored it.
  /// Throws as Client::request() does.
  void acknowledge(std::chrono::nanoseconds timeout = std::chrono::seconds(10));
  /// Whether its pattern reaches a durable topic, as of the last confirmation.
  [[nodiscard]] bool has_history() const;
  /// Whether all of its topics are durable, likewise.
  [[nodiscard]] bool durable() const;
  /// A query over a stretch of history has handed over its last result, so next() gives nothing.
  [[nodiscard]] bool finished() const;

  /// False once it is unsubscribed or refused, or its client is closed.
  [[nodiscard]] bool active() const;
  /// Discards what has not been handed over, or returns it to the group. No callback of the
  /// subscription starts afterwards. One that is running on the callback thread is waited for,
  /// unless the caller is a callback.
  void unsubscribe();

 private:
  friend class Client;
  Subscription(std::shared_ptr<client::Core> core, std::shared_ptr<client::Mailbox> mailbox);

  std::shared_ptr<client::Core> core_;
  std::shared_ptr<client::Mailbox> mailbox_;
};

}  // namespace plait
