// What a Session tells whoever drives it.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include <plait/events.hpp>

#include "client/delivery.hpp"
#include "protocol/base/address.hpp"
#include "protocol/position.hpp"

namespace plait::client {

/// A message, by its frame and by how many messages of the same subscription precede it there.
struct Position {
  Receipt receipt;
  std::size_t taken;
};

enum class RequestId : std::uint32_t { none };

/// The broker said Welcome.
struct Connected {
  std::string broker;
  bool resumed = false;
  /// With no break: the second connection has taken the place of the first.
  bool handed_over = false;
};

/// The broker wants the client to move there.
struct Invited {
  protocol::Address address;
};

/// The client does not move after all.
struct Stayed {};

/// The connection is over, whichever end decided so. Close it and dial again.
struct Disconnected {
  std::string reason;
  /// Authentication failed, at either end, so the next attempt will likely end the same way.
  bool rejected = false;
  /// Dial the broker that the client was last handed over from.
  bool falls_back = false;
};

/// With an `error` the broker refused the subscription, and the session has forgotten it.
struct Confirmed {
  SubscriptionId subscription;
  std::string error;
  std::vector<std::string> unreachable;
  protocol::Position start{};
  bool has_history = false;
  bool durable = false;
};

/// One frame's messages for one subscription. Hand the receipt back to Session::consume().
struct Delivered {
  SubscriptionId subscription;
  std::shared_ptr<const Delivery> delivery;
  protocol::Selection wanted;
  Receipt receipt;
  /// The size of the whole frame.
  std::size_t frame_size;

  [[nodiscard]] MessageCursor messages() const { return {delivery, wanted}; }
};

struct Missed {
  SubscriptionId subscription;
  Gap gap;
};

/// A query has had its last result.
struct Finished {
  SubscriptionId subscription;
};

struct BudgetChanged {
  SubscriptionId subscription;
  BudgetNotice notice;
};

/// A filter names fields that no message has had, or meets payloads that it cannot read.
struct FieldsNoticed {
  SubscriptionId subscription;
  wire::FieldNoticeT notice;
};

/// The broker will not pass some published messages on. They count as acknowledged.
struct PublishRefused {
  std::uint64_t count;
  std::string reason;
};

using ResultHandler = std::function<void(const PublishResult&)>;

/// A handler and what it is to be told. The session never calls one, and never drops one.
struct ResultCall {
  ResultHandler handler;
  PublishResult result{};
};

/// The results of the messages of one frame that asked for theirs.
struct Resulted {
  std::vector<ResultCall> calls;
};

/// A request will have no reply, as the broker did not pass it on.
struct AskRefused {
  std::uint64_t ask;
  wire::RefusalCause cause;
  std::string reason;
};

struct Answered {
  RequestId request;
  /// None if the connection ended first.
  std::optional<wire::Outcome> outcome;
  /// JSON when done, else the cause.
  std::string text;
};

using Event =
    std::variant<Connected, Disconnected, Confirmed, Delivered, Missed, Finished, BudgetChanged,
                 PublishRefused, Answered, Invited, Stayed, FieldsNoticed, Resulted, AskRefused>;

}  // namespace plait::client
