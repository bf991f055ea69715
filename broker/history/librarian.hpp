// Answers fetches from the logs that this broker holds, its own and its copies, and applies their
// retention.
#pragma once

#include "broker/history/courier.hpp"
#include "broker/history/journal.hpp"
#include "routing/remote_summaries.hpp"

namespace plait::broker::history {

class Librarian {
 public:
  Librarian(const overlay::Self& self, const routing::RemoteSummaries& summaries,
            LogDirectory& directory, store::Storage& storage, Journal& journal, Courier& courier)
      : self_(self),
        summaries_(summaries),
        directory_(directory),
        storage_(storage),
        journal_(journal),
        courier_(courier) {}

  /// Call after what the journal has stored has been routed.
  void advance(Now now);
  [[nodiscard]] Instant next_deadline() const;

 private:
  struct Parked {
    Courier::Order order;
    Instant until;
  };

  void take(Courier::Order order, Now now);
  void serve(Courier::Order order, Now now);
  /// What it means for this asker that the log ends.
  [[nodiscard]] wire::PageEnd ending_for(const Courier::Order& order, WallTime now) const;
  void trim(WallTime now);

  const overlay::Self& self_;
  const routing::RemoteSummaries& summaries_;
  LogDirectory& directory_;
  store::Storage& storage_;
  Journal& journal_;
  Courier& courier_;

  /// The fetches of copies that have everything.
  std::map<std::pair<LogId, BrokerId>, Parked> parked_;
  std::set<std::uint64_t> reading_;
  Instant trim_at_;
};

}  // namespace plait::broker::history
