// What an edge sends to the core. It advertises the topics on which its clients publish, and its
// hubs answer with what the core wants of those. Until they have, all of a new topic is sent, so no
// subscriber misses anything. The result stands as the summary of the hubs.
#pragma once

#include "broker/edge/omissions.hpp"
#include "overlay/overlay.hpp"
#include "protocol/batch.hpp"
#include "protocol/pattern_set.hpp"
#include "qos/control/stable_storage.hpp"
#include "routing/interest/remote_summaries.hpp"

namespace plait::broker::edge {

class CoreView {
 public:
  /// Throws WireError if the store's record is malformed.
  CoreView(overlay::Overlay& overlay, routing::RemoteSummaries& summaries,
           qos::StableStorage& storage);

  /// Hears of each change of the advertised patterns.
  std::function<void()> on_advertised;
  [[nodiscard]] const std::vector<std::string>& advertised() const {
    return advertised_.patterns();
  }

  /// Call it before those messages are matched.
  void cover(const protocol::Batch& batch, const protocol::Selection& messages);
  void cover(std::string_view topic);
  void handle_link_opened(const overlay::Link& link, Instant now);
  /// What subscriptions may have missed under the patterns, if they were confirmed since then.
  struct Missed {
    std::vector<std::string> patterns;
    Instant since;
  };
  Missed handle(const overlay::Link& link, const wire::ViewT& view, Instant now);
  /// That link has brought a view.
  [[nodiscard]] bool is_current(const overlay::Link& link) const {
    const auto found = views_.find(link.name);
    return found != views_.end() && found->second.connection == link.connection;
  }
  /// A hub has answered the newest advertisement.
  [[nodiscard]] bool answered() const { return last_answered_ == number_; }
  /// Grows whenever the core may have come to want more.
  [[nodiscard]] std::uint64_t widenings() const { return widenings_; }
  /// Whether a hub has asked for all the messages of some topic under the pattern.
  [[nodiscard]] bool wants_all_of_some(std::string_view pattern) const;

  /// An earlier time than the last changes nothing.
  void set_time(Instant now) { now_ = std::max(now_, now); }
  /// Saves what the next incarnation needs to find omissions.
  void leave();
  /// Sends the advertisement if it has grown, and saves what has changed.
  void advance();
  [[nodiscard]] Instant next_deadline() const { return unsent_ ? Instant() : never; }

 private:
  /// What one hub has said.
  struct Held {
    ViewEntries entries;
    ConnectionId connection{};
    /// The advertisement that it answers.
    std::uint64_t answers = 0;
    /// The edge has had all that the hub had sent until then.
    Instant heard{};
    /// When its link ended.
    Instant lost = never;
  };

  [[nodiscard]] wire::AdvertisementT advertisement() const {
    return {.number = number_, .patterns = advertised_.patterns()};
  }
  /// Empties the views of links that have gone, once another is known to be newer. Returns whether
  /// it did.
  bool drop_stale();
  void apply();
  /// Returns whether the advertisement has changed.
  bool note(std::string_view topic);
  void handle_covered(bool changed);
  [[nodiscard]] Instant last_heard(const std::string& hub) const;
  void save(std::vector<std::string> unheard);

  overlay::Overlay& overlay_;
  routing::RemoteSummaries& summaries_;
  qos::StableStorage& storage_;
  protocol::PatternSet advertised_{advertised_patterns};
  /// Some topics that begin with '$' have had no room in it.
  bool overflowed_ = false;
  std::uint64_t number_ = 1;
  bool unsent_ = false;
  /// The advertised patterns that the views answer.
  std::set<std::string> answered_;
  /// Each hub that stands by is asked too, so that no subscription is missed at a failover.
  /// The store's has no name.
  std::map<std::string, Held> views_;
  std::uint64_t last_answered_ = 0;
  std::uint64_t widenings_ = 0;
  /// What the summary has; nothing before it has been made.
  std::optional<ViewEntries> applied_;
  bool unsaved_ = false;
  Omissions omissions_;
  /// When each hub's present link opened.
  std::map<std::string, Instant> opened_;
  /// As Held::heard, for a hub that has yet to send a view.
  Instant known_until_;
  Instant now_;
};

}  // namespace plait::broker::edge
