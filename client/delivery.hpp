// A Deliver frame, shared by every subscription that it is for, and a walk over its messages.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include <plait/events.hpp>
#include <plait/message.hpp>

#include "protocol/base/time.hpp"
#include "protocol/batch.hpp"

namespace plait::client {

class Core;

/// Identifies a frame whose credit is due once the application is through with it. Never reused.
enum class Receipt : std::uint64_t { none };

/// The jobs that a frame has brought one member of a work queue. The client's lock guards them.
struct Jobs {
  SubscriptionId member;
  Receipt receipt;
  /// By index in the batch.
  std::vector<bool> settled;
  std::size_t unsettled;
  /// Keeps the session from moving to another broker while any is unsettled.
  std::shared_ptr<const void> hold;
  /// Where Message::ack() goes. It is set before the application gets any of them.
  std::weak_ptr<Core> client{};
};

struct Job {
  /// Null for a message that is no job to settle.
  Jobs* jobs;
  std::size_t index;
  LogId log;
  std::uint64_t offset;
};

struct Delivery {
  /// Throws WireError.
  Delivery(wire::DeliverT& header, ByteView records, Instant now);

  protocol::Batch batch;
  std::vector<std::string> path;
  Duration age;
  /// When timely messages are too old to hand to the application.
  Instant expiry;
  bool retained;
  std::uint32_t tries;
  /// With these, it is for one subscription alone.
  std::unique_ptr<Jobs> jobs;
};

/// `for (MessageCursor cursor(delivery, wanted); !cursor.done();) use(cursor.next());`
class MessageCursor {
 public:
  /// The delivery holds all of `wanted`.
  MessageCursor(std::shared_ptr<const Delivery> delivery, protocol::Selection wanted);

  [[nodiscard]] bool done() const { return run_ == wanted_.runs().size(); }
  /// How many messages next() has given. Only while it is not done.
  [[nodiscard]] std::size_t taken() const { return wanted_.within(0, next_index()).size(); }
  /// Leaves of the rest only the last message on each topic that is not in `later`, and adds those.
  void keep_newest(std::unordered_set<std::string_view>& later);
  /// Valid until the next call.
  const Message& next();

  /// The log position of the message that next() gave last.
  [[nodiscard]] wire::Place place() const {
    const wire::Place& first = message_.delivery_->batch.place();
    return {first.log(), first.first_offset() + message_.index_};
  }

  /// Null unless the messages are jobs to settle.
  [[nodiscard]] Jobs* jobs() const { return message_.delivery_->jobs.get(); }
  static Job job_of(const Message& message) {
    const wire::Place& first = message.delivery_->batch.place();
    return {message.delivery_->jobs.get(), message.index_, first.log(),
            first.first_offset() + message.index_};
  }

  [[nodiscard]] bool timely() const { return message_.delivery_->expiry != never; }
  /// If the messages have expired, passes over the rest and returns the gap that they leave.
  std::optional<Gap> expire(Instant now);

 private:
  [[nodiscard]] std::size_t next_index() const {
    return wanted_.runs()[run_].first() + taken_of_run_;
  }

  protocol::Selection wanted_;
  std::size_t run_ = 0;
  std::size_t taken_of_run_ = 0;
  Message message_;
};

}  // namespace plait::client
