// The subscriber's side of field checks. Each subscription that names fields has a *ledger*, which
// gathers the findings about its retained messages, its history and the live messages of all
// origins. Subscriptions with the same pattern, fields and rights share one check in the summary.
//
// A field is called unknown only after the other origins have had time to say that they have seen
// it, and after the history has been read. A client is told once. A query asks whenever it reports.
#pragma once

#include <control_generated.h>

#include "broker/core/durable/log_reader.hpp"
#include "protocol/base/timer_queue.hpp"
#include "qos/counters.hpp"
#include "routing/fields/field_survey.hpp"
#include "routing/interest/own_summary.hpp"
#include "routing/paths/router.hpp"

namespace plait::broker {

struct Subscription;

enum class LedgerId : std::uint64_t { none };

class FieldChecks {
 public:
  FieldChecks(Incarnation incarnation, overlay::LinkStateDatabase& link_state,
              routing::Router& router, routing::OwnSummary& summary, qos::Counters& counters)
      : link_state_(link_state),
        router_(router),
        summary_(summary),
        counters_(counters),
        last_check_(static_cast<std::uint64_t>(incarnation)) {}

  /// `reads` are the fields that it names outside its filter. Gives none if it names no field, or
  /// there is no room. A ledger that is not a query's may later give way to a newer one.
  LedgerId open(const Subscription& subscription, const std::vector<protocol::Field>& reads);
  /// From here on, an id that is none or has given way is ignored.
  void close(LedgerId id);
  /// Its user's rights have changed. Returns the ledger that it has from now on.
  LedgerId rescope(const Subscription& subscription);

  /// A survey for messages that the subscription does not get live, which add() takes back.
  [[nodiscard]] std::optional<routing::FieldSurvey> survey_for(LedgerId id) const;
  /// Has a fetch of history ask for findings, which add() takes.
  void extend(wire::FetchT& fetch, LedgerId id) const;
  void add(LedgerId id, const routing::FieldFindings& findings, Instant now);
  void handle(const control::FieldReportT& report, Instant now);

  /// What can be said by now.
  [[nodiscard]] wire::FieldNoticeT notice(LedgerId id, Instant now) const;

  /// Tells the clients whose notices are due.
  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const { return reviews_.next_deadline(); }

 private:
  struct Evidence {
    routing::FieldFindings findings{};
    /// From when on a field that is still missing counts as unknown.
    Instant settled_at = never;
  };
  struct Shared {
    routing::FieldCheck check;
    /// It is in the summary. One for a stretch of history is not, and is not shared.
    bool live;
    Evidence evidence{};
    std::set<LedgerId> ledgers{};
    std::size_t queries = 0;
  };
  struct Ledger {
    SessionLink session;
    SubscriptionId subscription;
    Shared* shared;
    bool of_query;
    /// Set if it replays.
    std::weak_ptr<durable::LogReader> reader;
    /// The shared check's count when it joined.
    std::uint64_t unreadable_before;
    Evidence own{};
    bool told_unknown = false;
    bool told_unreadable = false;
  };

  LedgerId open(const Subscription& subscription, routing::FieldCheck check);
  /// Closes the ledgers of the oldest check that no query has. False if there is none.
  bool evict();
  /// Returns when the other origins' findings about the same moment will have come.
  Instant merge(Evidence& evidence, const routing::FieldCheck& check,
                const routing::FieldFindings& findings, Instant now);
  /// The fields that readable messages have lacked, and none has had.
  [[nodiscard]] static routing::FieldBits lacking(const Ledger& ledger);
  [[nodiscard]] static std::uint64_t unreadable(const Ledger& ledger);
  [[nodiscard]] static bool has_news(const Ledger& ledger);
  void review(LedgerId id, Instant now);

  overlay::LinkStateDatabase& link_state_;
  routing::Router& router_;
  routing::OwnSummary& summary_;
  qos::Counters& counters_;

  /// It starts at the incarnation, so that findings for an earlier one fit no check.
  std::uint64_t last_check_;
  std::uint64_t last_ledger_ = 0;
  std::map<routing::CheckId, Shared> checks_;
  /// The live checks, by their content without the id.
  std::map<routing::FieldCheck, Shared*> live_;
  std::map<LedgerId, Ledger> ledgers_;
  protocol::TimerQueue<LedgerId> reviews_;
};

}  // namespace plait::broker
