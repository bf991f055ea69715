// Finds the messages that an edge has kept from subscribers of whom it had not heard. The core
// confirms a subscription without an edge that is away or slow. When the edge is told of it at
// last, that subscriber is owed a gap if the edge has taken messages on its topics meanwhile.
#pragma once

#include <map>
#include <span>

#include "broker/edge/view_entry.hpp"
#include "protocol/base/time.hpp"

namespace plait::broker::edge {

class Omissions {
 public:
  /// `pattern` is the advertised one that covers the message.
  void handle_taken(const std::string& pattern, Instant now) { taken_[pattern].last = now; }
  /// Some patterns may have been merged.
  void handle_advertised(std::span<const std::string> patterns);

  /// The advertised patterns under which messages were taken after that time.
  [[nodiscard]] std::vector<std::string> taken_after(Instant time) const;
  /// Where the `added` entries may have wanted such messages, and the `known` ones did not.
  [[nodiscard]] std::vector<std::string> handle_added(std::span<const wire::InterestT> added,
                                                      const ViewEntries& known, Instant time);

 private:
  /// When messages were taken under a pattern.
  struct Taken {
    Instant last = Instant::min();
    /// The last before an entry was added that seemed to come in time. The hub may have stopped
    /// waiting early, as the link went down, and its next view then says so.
    Instant unsent = Instant::min();
  };

  std::map<std::string, Taken> taken_;
};

}  // namespace plait::broker::edge
