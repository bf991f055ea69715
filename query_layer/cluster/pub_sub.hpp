// All that the query layer knows of pub/sub: it logs in, subscribes and publishes, as a client
// does, much as COSMOS (Zhou, Tan and Yu) puts its query layer on top of pub/sub. A broker
// implements this in broker/gateways/query/, and a test can implement it without one.
#pragma once

#include "protocol/position.hpp"
#include "qos/lanes/outbound.hpp"
#include "query_layer/operators/chunk.hpp"
#include "query_layer/sql/plan.hpp"

namespace plait::query_layer {

/// The least time that a clock's expression will read from first results to come, if that is known.
using LeastTime = std::function<std::optional<EventTime>(const std::string& clock)>;

/// Where a query starts in the durable topics.
struct StartPoint {
  protocol::Position from;
  /// With it, only durable messages from before then are wanted.
  std::optional<WallTime> until{};
};

/// How far a subscription has read the logs of its durable topics.
struct History {
  struct Log {
    LogId id;
    Source source;
    std::string origin;
    /// The reader is fetching, and not taking live messages.
    bool behind;
    /// The reader has once read all that there was.
    bool caught_up;
    bool finished;
    /// No holder of the log can be reached.
    bool stranded;
    /// In offsets.
    std::uint64_t searched;
    std::uint64_t left;
  };
  std::vector<Log> logs{};
  /// Every topic of its pattern is durable.
  bool durable = false;
  /// The subscription started in the past.
  bool replaying = false;
  /// The subscription had an end, and has reached it.
  bool finished = false;
};

/// The messages of one scan. A reader that lags is treated as any slow subscriber.
class Subscription {
 public:
  struct Request {
    const Scan& scan;
    std::optional<StartPoint> start{};
    bool retained = false;
    /// Losses are reported from now on, and not only once the subscription is confirmed.
    bool started = false;
    /// Set if it goes on from a subscription at another broker: whether that was replaying.
    std::optional<bool> continues{};
    /// It goes on from a subscription of this broker's last incarnation, which had read all.
    bool resumes = false;
  };
  /// No call may end the subscription.
  struct Listener {
    std::function<void()> on_news;
    /// Every broker knows of the subscription, except those that are named.
    std::function<void(const std::vector<std::string>& unreachable)> on_confirmed;
    /// The messages that came before the watermark have been queued.
    std::function<void(const Watermark&)> on_watermark;
  };
  struct Status {
    /// Counts of items, since it began.
    std::uint64_t queued;
    std::uint64_t taken;
    /// The size of the items that wait, and when the oldest was published.
    std::size_t bytes;
    Instant oldest;
    /// Publishers no longer wait for it.
    bool lagging;
    /// The subscription was made in this turn, and has no history yet.
    bool fresh;
    /// The scan's filter runs at the origins.
    bool filtered;
  };

  virtual ~Subscription() = default;

  /// Messages and losses, in order.
  virtual std::optional<News> take(Instant now) = 0;
  virtual void advance(Instant now) = 0;
  /// Queues the retained messages once more.
  virtual void repeat_retained(Instant now) = 0;
  /// From now on it gets watermarks, also if no filter hides the passing of time.
  virtual void watch_time() = 0;
  [[nodiscard]] virtual Status status() const = 0;
  [[nodiscard]] virtual History history() const = 0;
  /// The scan's fields that no message has had, and the payloads that its filter could not read.
  [[nodiscard]] virtual wire::FieldNoticeT field_notice(Instant now) const = 0;
  /// Where another subscription would go on. `taken` is past the messages that were taken.
  [[nodiscard]] virtual protocol::Position position(protocol::Position taken) const = 0;
};

/// A user, with the rights that the settings gave it when it logged in.
class Account {
 public:
  virtual ~Account() = default;

  [[nodiscard]] virtual const std::string& user() const = 0;
  /// Each throws Refusal.
  virtual void require_subscribe(std::string_view pattern) const = 0;
  virtual void require_publish(std::string_view topic) const = 0;
  /// Throws InputError.
  [[nodiscard]] virtual std::unique_ptr<Subscription> subscribe(
      const Subscription::Request& request, Subscription::Listener listener, Instant now) const = 0;
};
using AccountPtr = std::shared_ptr<const Account>;

class PubSub {
 public:
  /// Gets the brokers whose subscribers wanted any of the results, and the cause if the results
  /// could not be stored.
  using Published =
      std::function<void(std::span<const BrokerId> audience, const std::string& refusal)>;
  using Fence = qos::Outbound::Fence;

  virtual ~PubSub() = default;

  /// For a user who proved itself earlier, perhaps at another broker. Throws Refusal.
  virtual AccountPtr log_in(const std::string& user, bool needs_password) = 0;

  /// Publishes results of a query, all on one topic. Of their provenance only the publisher and the
  /// sequence count. `epoch` is the producer epoch, and differs for each time that a broker begins
  /// to publish them.
  virtual void publish(const protocol::Batch& results, std::uint64_t epoch, Published done,
                       Now now) = 0;
  /// Tells the queries that read those results how far they have come. The results before that have
  /// been delivered.
  virtual void publish_watermark(std::string_view topic, PublisherId publisher,
                                 const LeastTime& least) = 0;
  /// Gives this broker's subscribers of the topic a gap.
  virtual void report_loss(std::string_view topic, std::string_view origin, Instant now) = 0;
  /// What those brokers have yet to take from this one, and whether they have had it since.
  [[nodiscard]] virtual Fence fence(const std::set<BrokerId>& audience) const = 0;
  [[nodiscard]] virtual bool passed(const Fence& fence) const = 0;
  /// Whether a client has ever published at this broker.
  [[nodiscard]] virtual bool had_publish() const = 0;
};

}  // namespace plait::query_layer
