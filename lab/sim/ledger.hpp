// An account of what clients did and saw, and the judge of the delivery promise. It shares no code
// with the brokers and never looks inside one. docs/simulator.md outlines the rules.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "lab/sim/instance.hpp"
#include "lab/sim/scheduler.hpp"

namespace plait::lab::sim {

enum class MessageId : std::size_t {};
enum class ReaderId : std::size_t {};

class Ledger {
 public:
  struct Message {
    std::string publisher;
    std::string topic;
    /// What filters look at.
    std::int64_t value = 0;
    Instant published;
    /// Empty until it is acknowledged. Several if its publisher changed brokers meanwhile.
    std::set<Instance> origins;
  };

  enum class Cause : std::uint8_t { counted, origin_lost, publisher_moved, new_session };

  struct Gap {
    Cause cause = Cause::counted;
    /// Empty for any.
    std::string origin;
    std::uint64_t count = 0;
    Instant time;
  };

  struct Verdict {
    /// One line each.
    std::vector<std::string> violations;
    std::uint64_t delivered = 0;
    /// Deliveries that were promised, and those of them that a gap took the place of.
    std::uint64_t owed = 0;
    std::uint64_t excused = 0;
  };

  using Wants = std::function<bool(const Message&)>;

  /// Brokers surely remember each other for `memory` after they were last in touch.
  Ledger(const Scheduler& clock, Duration memory) : clock_(clock), memory_(memory) {}

  MessageId published(std::string publisher, std::string topic, std::int64_t value);
  void acknowledged(MessageId message, std::span<const Instance> origins);

  /// A reader is one subscription, through all sessions of its client.
  ReaderId subscribed(std::string name, Wants wants);
  /// The reader's client asks `broker` for it, in a new session or for the first time.
  void requested(ReaderId reader, const Instance& broker);
  [[nodiscard]] bool is_requested(ReaderId reader) const;
  /// An edge names the brokers that its hubs do, so it knows no more than one that started at
  /// `hubs_started`.
  void confirmed(ReaderId reader, std::vector<std::string> unreachable, Instant hubs_started = {});
  void delivered(ReaderId reader, MessageId message);
  void gap(ReaderId reader, Cause cause, std::string origin = {}, std::uint64_t count = 0);
  void unsubscribed(ReaderId reader);

  /// The overlay has converged: every running broker knows all confirmed subscriptions.
  void settled() { settled_.push_back(clock_.now()); }

  /// Whether each current reader has every message since `first` that it wants. No gap will do.
  [[nodiscard]] bool all_delivered_since(MessageId first) const;
  [[nodiscard]] MessageId next_message() const { return MessageId{messages_.size()}; }
  /// For when nothing is on its way any more.
  [[nodiscard]] Verdict audit() const;

 private:
  /// A reader's time in one session.
  struct Session {
    Instance broker;
    Instant requested;
    Instant confirmed = never;
    std::vector<std::string> unreachable;
    Instant hubs_started;
    std::map<MessageId, Instant> deliveries;
    std::vector<Gap> gaps;
  };

  using Flow = std::pair<std::string, std::string>;

  struct Reader {
    std::string name;
    Wants wants;
    std::vector<Session> sessions;
    std::set<MessageId> seen;
    std::map<Flow, MessageId> newest;
    std::size_t sessions_reported = 0;
    bool left = false;
  };

  class Audit;

  [[nodiscard]] const Message& at(MessageId id) const { return messages_.at(std::size_t(id)); }
  Reader& at(ReaderId id) { return readers_.at(std::size_t(id)); }
  [[nodiscard]] std::string describe(const Reader& reader, std::string_view what,
                                     MessageId id) const;

  const Scheduler& clock_;
  Duration memory_;
  std::vector<Message> messages_;
  std::vector<Reader> readers_;
  std::vector<Instant> settled_;
  std::vector<std::string> violations_;
};

}  // namespace plait::lab::sim
