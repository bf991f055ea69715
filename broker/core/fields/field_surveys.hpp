// The origin's side of field checks: it answers those in every broker's summary, its own included,
// over the messages that are published here. A broker is sent findings only when they change.
//
// Unreadable payloads are found by the match, so looking for them costs nothing. Each counts where
// it ends: at the subscriber's broker if it is sent there, and otherwise at its origin.
#pragma once

#include "protocol/base/timer_queue.hpp"
#include "qos/control/control_stream.hpp"
#include "qos/lanes/outbound.hpp"
#include "routing/fields/field_survey.hpp"
#include "routing/interest/summary_exchange.hpp"

namespace plait::broker {

class FieldSurveys {
 public:
  FieldSurveys(const overlay::Self& self, routing::SummaryExchange& summaries,
               qos::ControlStream& stream, qos::Counters& counters)
      : self_(self), summaries_(summaries), stream_(stream), counters_(counters) {}

  /// `unreadable` are the messages on whose payloads a filter has failed.
  void observe_published(const qos::Arrival& part, const protocol::Selection& unreadable,
                         const qos::Outbound::Recipients& recipients, Instant now);
  void observe_arrived(const protocol::Batch& batch, const protocol::Selection& unreadable,
                       Instant now);

  /// Sends the findings that are due.
  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const { return reports_.next_deadline(); }

 private:
  /// The broker that asks, and its check.
  using Key = std::pair<BrokerId, routing::CheckId>;
  struct Entry {
    Key key;
    routing::FieldSurvey survey;
    /// Its ids in the two indexes.
    routing::MatchIndex::Id listed = 0;
    std::optional<routing::MatchIndex::Id> searching{};
    /// The last wait before a count of unreadable messages was sent, and when that began.
    Duration wait{};
    Instant counted_at{};
  };
  /// Finds entries by topic.
  class Index {
   public:
    routing::MatchIndex::Id add(Entry& entry);
    void remove(routing::MatchIndex::Id id);
    [[nodiscard]] bool empty() const { return patterns_.empty(); }
    /// The result lasts until the next call.
    const std::vector<Entry*>& find(std::string_view topic);

   private:
    routing::MatchIndex patterns_;
    protocol::FieldReader no_fields_;
    std::vector<Entry*> entries_;
    std::vector<routing::MatchIndex::Id> ids_;
    /// The last result, and its topic if it still holds.
    std::vector<Entry*> found_;
    std::string topic_;
  };

  void follow_summaries();
  void follow(BrokerId broker, const std::set<routing::FieldCheck>& checks);
  void search(const protocol::Batch& batch, std::size_t index, Instant now);
  template <class Counts>
  void count(const protocol::Batch& batch, const protocol::Selection& unreadable,
             const Counts& counts, Instant now);

  const overlay::Self& self_;
  routing::SummaryExchange& summaries_;
  qos::ControlStream& stream_;
  qos::Counters& counters_;

  std::uint64_t own_version_ = 0;
  std::map<Key, Entry> entries_;
  Index all_;
  /// Those that have a field which no message here has had.
  Index searching_;
  protocol::FieldReader fields_;
  protocol::TimerQueue<Key> reports_;
};

}  // namespace plait::broker
