// One subscription as its handle, the I/O thread and the callback thread share it. The client's
// lock guards what can change. Its handlers own the application's objects, so the last reference to
// it must not be dropped under that lock.
#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>

#include <plait/subscription.hpp>

#include "client/inbox.hpp"
#include "client/readiness.hpp"

namespace plait::client {

struct Mailbox {
  const std::string pattern;
  /// Empty for a subscription that is pulled.
  const MessageHandler on_message;
  const SubscribeOptions options;
  Inbox inbox;

  SubscriptionId id = SubscriptionId::none;
  /// Also read without the lock, between the messages of a frame.
  std::atomic<bool> active = true;
  /// A message has been handed over since the I/O thread last looked.
  std::atomic<bool> took = false;
  std::string refusal;
  std::vector<std::string> unreachable;
  bool has_history = false;
  bool durable = false;
  bool finished = false;
  std::condition_variable changed;
  /// Made when the application first asks for its descriptor.
  std::optional<Readiness> readiness;
  /// The last pull left work to another: to acknowledge its job, or to go on after a notice.
  bool owes_call = false;

  /// A lock of its own, because callbacks hand messages over without the client's.
  std::mutex position_mutex;
  protocol::Position position;

  /// The cursor's next message, which counts as handed over from now on.
  const Message& hand_over(MessageCursor& messages) {
    const Message& message = messages.next();
    took.store(true, std::memory_order_relaxed);
    if (const wire::Place place = messages.place();
        place.log() != LogId::none && messages.jobs() == nullptr) {
      const std::scoped_lock lock(position_mutex);
      position.pass(place.log(), place.first_offset() + 1);
    }
    return message;
  }
};

using MailboxPtr = std::shared_ptr<Mailbox>;

}  // namespace plait::client
