// One session's subscriptions by their topic filters, with the options that only MQTT knows. A
// SUBACK waits until every reachable broker knows of its subscriptions.
#pragma once

#include "broker/core/session_manager.hpp"
#include "broker/gateways/mqtt/channel.hpp"

namespace plait::broker::mqtt {

/// Where a client hears what MQTT has no packet for. It is no topic of the overlay.
inline constexpr std::string_view notices_topic = "$plait/notices";

class FilterTable {
 public:
  struct Entry {
    std::string filter;
    SubscriptionOptions options;
    /// The client's subscription identifier, or 0.
    std::uint32_t identifier = 0;
    GroupId group{};
    bool confirmed = false;
  };

  FilterTable(Session& session, Unsaved& unsaved, SessionManager& manager,
              overlay::Connections& connections)
      : session_(session), unsaved_(unsaved), manager_(manager), connections_(connections) {}

  /// Both only begin a request, which has to be served before the next packet. Throws Violation.
  void handle_subscribe(const Subscribe& packet, WallTime now);
  void handle_unsubscribe(const Unsubscribe& packet);
  [[nodiscard]] bool has_request() const { return request_ != nullptr; }
  /// Goes through its filters until the slice is over. Calls `leaving` just before the client
  /// leaves a shared group.
  void serve(const Channel& channel, qos::Slice& slice, const std::function<void(GroupId)>& leaving,
             Instant now);
  /// `channel` is null while the client is away.
  void handle_confirmed(const Channel* channel, SubscriptionId id);
  /// Returns its filter.
  std::string handle_revoked(const Channel* channel, SubscriptionId id, const std::string& reason);
  void handle_detached();
  void handle_end();
  /// Keeps a notice for a client that is away, if it listens for them.
  void keep_notice(std::string notice);
  std::vector<std::string> take_kept_notices() { return std::exchange(kept_notices_, {}); }

  /// All but the subscriptions, which have records of their own.
  void save(stored::SessionT& record) const;
  void restore(const stored::SessionT& record);
  /// Throws InputError.
  void restore(SubscriptionId id, const stored::SubscriptionT& record, Instant now);

  /// Null if it has ended.
  [[nodiscard]] const Entry* find(SubscriptionId id) const;
  /// The QoS of notices, if the client listens for them.
  [[nodiscard]] std::optional<std::uint8_t> notices() const { return notices_; }
  [[nodiscard]] bool owes_suback() const { return !answers_.empty(); }

 private:
  struct Answer {
    PacketId packet;
    std::vector<Reason> reasons{};
    /// For each reason; none where nothing is to be confirmed.
    std::vector<SubscriptionId> subscriptions{};
    /// How many of `subscriptions` are known to be confirmed.
    std::size_t settled = 0;
    /// Of the first refusal.
    std::string cause{};
  };

  struct Request {
    bool subscribes;
    PacketId packet;
    std::vector<std::pair<std::string, SubscriptionOptions>> filters{};
    std::size_t served = 0;
    /// What the properties of a SUBSCRIBE ask of each filter, or what is wrong with them.
    Wanted requested{};
    std::string fault{};
    std::uint32_t identifier = 0;
    /// For an UNSUBSCRIBE.
    std::vector<Reason> reasons{};
  };

  /// Adds the outcome to the newest answer.
  void serve_subscribe(const std::string& filter, SubscriptionOptions options, Instant now);
  SubscriptionId subscribe(const std::string& filter, SubscriptionOptions options, Instant now);
  Reason unsubscribe(std::string_view filter, const std::function<void(GroupId)>& leaving);
  Entry remove(SubscriptionId id);
  void send_answers(const Channel* channel);

  Session& session_;
  Unsaved& unsaved_;
  SessionManager& manager_;
  overlay::Connections& connections_;

  std::map<SubscriptionId, Entry> entries_;
  /// Its keys borrow from the entries.
  std::map<std::string_view, SubscriptionId> by_filter_;
  std::uint32_t last_id_ = 0;
  std::optional<std::uint8_t> notices_;
  /// At most one for each subscription that it had as its client left.
  std::vector<std::string> kept_notices_;
  boost::container::deque<Answer> answers_;
  std::size_t unanswered_ = 0;
  std::unique_ptr<Request> request_;
};

}  // namespace plait::broker::mqtt
