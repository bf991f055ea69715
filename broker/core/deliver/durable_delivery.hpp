// Delivers durable topics. It gives each subscription a cursor in every log that concerns it, takes
// from the lane what a live cursor is due, and notices whatever may have made one miss a message.
// Members of shared groups have no cursors: their work queue has.
#pragma once

#include "broker/core/deliver/pager.hpp"
#include "qos/control/stable_storage.hpp"
#include "qos/lanes/lane_table.hpp"

namespace plait::broker::durable {

class DurableDelivery {
 public:
  DurableDelivery(overlay::Overlay& overlay, const routing::OwnSummary& summary,
                  const qos::LaneTable& lanes, LogDirectory& directory, Fetcher& fetcher,
                  qos::StableStorage& metadata, Subscriptions& subscriptions, FanOut& fan_out)
      : overlay_(overlay),
        summary_(summary),
        lanes_(lanes),
        directory_(directory),
        metadata_(metadata),
        subscriptions_(subscriptions),
        fan_out_(fan_out),
        pager_(overlay, directory, fetcher, subscriptions, fan_out) {}

  /// Gives new subscriptions and new logs their cursors.
  void begin_turn(Now now);
  /// A lane has brought a durable batch. Each run that a subscription wants of it is then offered.
  void handle_arrival(const qos::Arrival& arrival);
  void offer(Subscription& subscription, const qos::Arrival& arrival, wire::Run run);
  void handle_loss(const qos::Loss& loss);
  /// Some messages were never offered to it.
  void handle_skipped(const Subscription& subscription);
  /// Fetches pages for the cursors that are behind.
  void advance(Now now);
  [[nodiscard]] Instant next_deadline() const { return wake_at_; }

  /// Notes which restored subscriptions are wholly durable, and so need no gaps. Needs the
  /// policies.
  void handle_restored();

  /// Where a confirmed subscription began in the durable topics.
  [[nodiscard]] protocol::Position start_of(const Subscription& subscription) const;
  [[nodiscard]] bool all_durable(std::string_view pattern);
  void handle_policies() { followed_ = 0; }

 private:
  void follow_directory(Now now);
  void follow_link_state();
  /// Gives the subscription the cursors that it lacks, and a LogReader if it needs one.
  void equip(Subscription& subscription, Now now);
  void begin(Subscription& subscription);
  void resume_name(LogReader& reader);

  /// Resets every cursor in the logs of an origin, or of all if that is empty.
  void reset(std::string_view origin, std::string_view pattern = {});
  void list(const LogReaderPtr& reader);
  void finish_start(const LogReaderPtr& reader, Now now);

  overlay::Overlay& overlay_;
  const routing::OwnSummary& summary_;
  const qos::LaneTable& lanes_;
  LogDirectory& directory_;
  qos::StableStorage& metadata_;
  Subscriptions& subscriptions_;
  FanOut& fan_out_;
  Pager pager_;
  /// Of this turn: the readers that let a live message pass, and the origins and patterns of the
  /// lanes that lost some.
  std::vector<std::weak_ptr<LogReader>> fallen_behind_;
  std::set<std::pair<std::string, std::string>> losses_;

  std::uint64_t followed_ = 0;
  std::map<LogId, LogRecord> records_;
  std::uint64_t link_state_version_ = 0;
  /// The incarnation of each holder of a log; none while it cannot be reached.
  std::map<std::string, Incarnation> incarnations_;

  /// The readers that are starting or behind. Those whose clients are away are served less often.
  std::deque<std::weak_ptr<LogReader>> listed_;
  std::vector<std::weak_ptr<LogReader>> absent_;
  /// A long list is served over several turns: the readers left in this round, and the next round.
  std::size_t left_in_round_ = 0;
  Instant next_round_ = never;
  Instant absent_at_;
  Instant wake_at_ = never;
  Now now_;
};

}  // namespace plait::broker::durable
