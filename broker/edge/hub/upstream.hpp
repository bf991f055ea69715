// Publishes in the core what an edge's lanes bring, as that edge's user. Nothing that the edge says
// about a batch is believed: the hub names its site, derives its publisher, and gives it its time.
//
// The edge keeps a message until it is *settled*: stored if it is durable, and consumed by the
// other brokers that want it. So the next hub can take over with nothing lost.
#pragma once

#include "broker/edge/hub/arrears.hpp"
#include "broker/edge/hub/downstream.hpp"
#include "broker/edge/hub/held_topics.hpp"
#include "broker/edge/hub/loss_reporter.hpp"
#include "qos/lanes/inbound.hpp"

namespace plait::broker::edge {

class Upstream final : private qos::Subscribers {
 public:
  /// Where its messages go.
  struct Outlet {
    Intake& intake;
    qos::LaneTable& table;
    const retained::Store& retained;
    const qos::Outbound& outbound;
    overlay::LinkStateDatabase& link_state;
    qos::SavePoints& saves;
  };

  Upstream(EdgeLink& link, const LinkSettings& settings, Session& session, Downstream& downstream,
           const View& view, LossReporter& losses, Outlet outlet, const qos::Memory& memory,
           qos::Counters& counters)
      : link_(link),
        settings_(settings),
        session_(session),
        downstream_(downstream),
        view_(view),
        losses_(losses),
        outlet_(outlet),
        memory_(memory),
        counters_(counters) {}

  /// Forgets the last term's lanes, and takes none unless it `serves`.
  void begin_term(bool serves);
  /// Null unless it serves.
  Arrears* arrears() { return term_ ? &term_->arrears : nullptr; }
  /// The core's id for the publisher with that secret. Each new one of `results` is a source of
  /// time to the queries that read it, and is charged for.
  PublisherId id_of(std::uint64_t secret, bool results);
  void handle_restart() { newest_retained_ = NewestRetained(retained_remembered); }
  /// The messages of the edge's `incarnation` wait for those notices, in place of any earlier ones.
  void await_notices(Incarnation incarnation, const wire::LaneBarrier& notices) {
    if (term_) term_->notices = {incarnation, notices};
  }
  void stop_taking() { stopping_ = true; }
  /// Throws WireError.
  void handle_data(overlay::Link& link, protocol::Frame& frame, Instant now);

  /// Publishes what has arrived, and acknowledges what is settled.
  void advance(Now now);
  [[nodiscard]] Instant next_deadline() const;
  /// The hub's log has refused the edge's messages for this reason, unless it is empty.
  [[nodiscard]] const std::string& failure() const { return failure_; }

 private:
  /// A retained message's place at the edge.
  struct Retained {
    Incarnation incarnation{};
    std::uint64_t offset = 0;
    Instant born = Instant::min();
  };
  using NewestRetained = protocol::Generations<std::uint64_t, Retained>;
  static constexpr std::size_t retained_remembered = 20'000;

  /// One delivery of a lane.
  struct Passage {
    /// As it was given to the Intake.
    qos::Arrival arrival;
    std::size_t bytes;
    qos::LaneKey lane;
    /// As the edge knows it.
    PublisherId publisher;
    std::optional<Intake::Outcome> outcome{};
    Instant since{};
    bool retried = false;
  };
  struct Lane {
    Custody custody;
    std::deque<std::shared_ptr<Passage>> passages;
    std::size_t bytes = 0;
    /// Of the passages that have no outcome yet.
    std::size_t waiting = 0;
    /// A log has refused some of its messages, and when those are tried again.
    bool refused = false;
    Instant retry_at = never;
  };
  struct Publisher {
    PublisherId id{};
    /// Where its producer epoch at the edge began, and its first sequence of that in this term.
    std::uint64_t edge_epoch = 0;
    std::uint64_t epoch = 0;
  };
  struct Term {
    explicit Term(Upstream& owner);

    qos::Inbound inbound;
    Arrears arrears;
    HeldTopics held;
    std::map<qos::LaneKey, Lane> lanes;
    protocol::Generations<std::uint64_t, Publisher> publishers;
    std::size_t bytes = 0;
    std::pair<Incarnation, wire::LaneBarrier> notices{};
  };

  protocol::Selection deliver(qos::LaneKey key, const qos::Arrival& arrival, qos::Slice& slice,
                              Instant now) override;
  void report(const qos::Loss& loss, Instant now) override;
  [[nodiscard]] bool hold(qos::LaneKey key) const override;
  [[nodiscard]] bool awaits_gap(qos::LaneKey key, const qos::Arrival& next) const override;
  [[nodiscard]] Custody custody(qos::LaneKey key) const override;

  void hand_back(const qos::Arrival& arrival);
  /// The messages as they are published here, with no batch if none of them is.
  qos::Arrival translate(qos::LaneKey key, const qos::Arrival& arrival);
  [[nodiscard]] Bytes added_properties(const protocol::MessageView& message,
                                       const qos::Arrival& arrival, std::size_t index) const;
  /// Notes a retained message. False if the core has a younger one on its topic, or is about to.
  bool may_retain(const qos::Arrival& arrival, std::size_t index);
  void publish(const std::shared_ptr<Passage>& passage);
  bool is_settled(const Passage& passage);
  void settle(Lane& lane);

  EdgeLink& link_;
  const LinkSettings& settings_;
  Session& session_;
  Downstream& downstream_;
  const View& view_;
  LossReporter& losses_;
  Outlet outlet_;
  const qos::Memory& memory_;
  qos::Counters& counters_;

  std::unique_ptr<Term> term_;
  /// Knows what an earlier term has passed on, which other brokers would not take for repeats.
  protocol::StreamMarks passed_{20'000};
  /// What the Intake has yet to pass on, of all terms. Its messages may outlive this.
  std::shared_ptr<std::size_t> in_intake_ = std::make_shared<std::size_t>();
  /// The last that this incarnation of the edge has sent on each topic, by its hash.
  NewestRetained newest_retained_{retained_remembered};
  protocol::Generations<std::uint64_t, bool> result_publishers_{4096};
  Now now_;
  Instant check_at_ = never;
  std::string failure_;
  bool stopping_ = false;
  bool told_of_denial_ = false;
};

}  // namespace plait::broker::edge
