// What a hub tells one edge of the core's interests. The edge advertises the topics on which its
// clients publish, as in Siena (Carzaniga et al., 2001), and gets only the interests that overlap
// those and its right to publish. So what it is told does not grow with the number of other sites.
#pragma once

#include "broker/core/sessions/session.hpp"
#include "broker/edge/hub/edge_link.hpp"
#include "broker/edge/view_entry.hpp"
#include "protocol/overlapping.hpp"
#include "protocol/pattern_set.hpp"
#include "qos/control/confirmations.hpp"
#include "qos/lanes/lane_table.hpp"
#include "query_layer/cluster/watermarks.hpp"

namespace plait::broker::edge {

/// As protocol::for_each_overlapping, for a map by routing::Interest.
template <class Interests, class Visit>
bool for_each_interest(const Interests& interests, std::string_view pattern, const Visit& visit) {
  const routing::Interest widest{std::string(routing::every_dollar_topic), {}};
  if (pattern.starts_with('$') && interests.contains(widest) &&
      !visit(routing::Interest{std::string(pattern), {}}))
    return false;
  return protocol::for_each_overlapping(
      interests.begin(), interests.end(), pattern,
      [&](const std::string& text) { return interests.lower_bound({text, {}}); },
      [](const auto& each) -> const std::string& { return each.first.pattern; },
      [&](const auto& each) { return visit(each.first); });
}

inline bool wants_any(const routing::RemoteSummaries::Held& held, std::string_view pattern) {
  const auto overlaps = [&](const auto& share) {
    return protocol::overlap(share.first.interest.pattern, pattern);
  };
  return !for_each_interest(held.interests, pattern, [](const routing::Interest&) {
    return false;
  }) || std::ranges::any_of(held.shares, overlaps);
}

/// The patterns, as far as those rights let an edge publish under them.
std::vector<std::string> scopes_of(std::span<const std::string> patterns, const Rights& rights);

class Views;

class View {
 public:
  View(Views& views, EdgeLink& link, const Session& session)
      : views_(views), link_(link), session_(session) {}
  View(const View&) = delete;
  View& operator=(const View&) = delete;
  ~View();

  /// Each throws WireError.
  void handle(const wire::AdvertisementT& advertisement);
  void handle(const wire::ViewHeldT& held);
  /// The link is another, or there is none. The edge is told all again once it has advertised.
  void handle_link(Instant now);
  void handle_rights();
  /// The advertised patterns, as far as the edge may publish under them.
  [[nodiscard]] const std::vector<std::string>& scopes() const { return scopes_; }
  [[nodiscard]] const std::vector<std::string>& denied() const { return denied_; }
  /// The edge has been sent a view on this link.
  [[nodiscard]] bool told() const { return !whole_; }
  /// Whether the edge may have kept earlier messages on those topics from a subscription that was
  /// confirmed without it, and has yet to say so.
  [[nodiscard]] bool may_have_omitted_before(const qos::Arrival& arrival) const;

  /// Something under that scope has changed. If it has been added, by the update with that number,
  /// a subscription waits until the edge knows.
  void handle_change(std::optional<std::uint64_t> added_by, Instant now);
  /// Whether the edge sends all under that scope already.
  [[nodiscard]] bool takes_all(const std::string& scope) const {
    return entries_.contains({scope});
  }

  /// Null unless the edge has been told of such a watch.
  [[nodiscard]] const routing::Watch* find(query_layer::WatchId id) const {
    const auto found = watches_.find(id);
    return found != watches_.end() ? &found->second : nullptr;
  }

  /// It may have changed in ways that the edge does not know yet.
  [[nodiscard]] bool unsettled() const { return awaited_ != 0; }

  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const;

 private:
  /// A view that is on its way.
  struct Sent {
    std::uint64_t version;
    std::uint64_t first_update;
    Instant overdue_at;
  };

  struct Unanswered {
    std::uint64_t version;
    /// From then on its subscriptions may have been confirmed.
    Instant unawaited_from;
    protocol::PatternSet added{16};
  };

  void set_scopes();
  void note_unanswered(const wire::ViewT& view, Instant unawaited_from);
  void send(Instant now);
  /// Has subscriptions wait for the newest version. Returns when they will give up.
  Instant await(std::uint64_t first_update, const overlay::Link& link, Instant now);
  void note_awaited();

  Views& views_;
  EdgeLink& link_;
  const Session& session_;
  wire::AdvertisementT advertisement_;
  std::vector<std::string> scopes_;
  std::vector<std::string> denied_;
  ViewEntries entries_;
  std::map<query_layer::WatchId, routing::Watch> watches_;
  std::uint64_t version_ = 0;
  bool advertised_ = false;
  bool whole_ = true;
  bool answer_owed_ = false;
  Instant review_at_ = never;
  /// The first update whose additions have not been looked at, or 0.
  std::uint64_t unreviewed_ = 0;
  std::deque<Sent> sent_;
  std::uint64_t answerable_ = 0;
  std::uint64_t held_ = 0;
  /// Nothing waits for the edge until it holds this version.
  std::uint64_t lags_until_ = 0;
  std::uint64_t awaited_ = 0;
  /// Since when subscriptions have been confirmed that the edge may not know of.
  Instant unawaited_since_ = never;
  /// The views that add something and have not been answered, oldest first.
  std::deque<Unanswered> unanswered_;
};

/// All the views of one hub. A subscription is confirmed only once the edges that may publish for
/// it know of it, but for those that are away or are slow to say so.
class Views {
 public:
  Views(routing::SummaryExchange& summaries, routing::Router& router, const qos::LaneTable& table,
        qos::Confirmations& confirmations);
  Views(const Views&) = delete;
  Views& operator=(const Views&) = delete;

  void handle_policies();
  void set_time(Instant now) { now_ = now; }
  /// Lets the confirmations go on that no longer wait.
  void advance();

  /// Adds what the core wants of that edge under the scope. Returns the number of entries looked
  /// at.
  std::size_t gather(const std::string& scope, BrokerId edge, ViewEntries& entries) const;

 private:
  friend class View;
  struct Update {
    std::uint64_t number;
    BrokerId broker;
    /// The version before it.
    std::uint64_t base;
  };

  void handle(const wire::SummaryT& update);
  void touch(const wire::InterestT& entry, std::optional<std::uint64_t> added_by);

  routing::SummaryExchange& summaries_;
  routing::Router& router_;
  const qos::LaneTable& table_;
  qos::Confirmations& confirmations_;
  std::map<std::pair<std::string, BrokerId>, View*> by_scope_;
  /// For each view that is waited for, the first update that it may lack.
  std::multiset<std::uint64_t> awaited_;
  std::deque<Update> updates_;
  std::uint64_t last_update_ = 0;
  /// The update that is being looked at adds something to a view.
  bool touched_ = false;
  Instant now_;
};

}  // namespace plait::broker::edge
