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
  void handle_taken(const std::string& pattern, Instant now) { taken_[pattern] = now; }
  /// Some patterns may have been merged.
  void handle_advertised(std::span<const std::string> patterns);

  /// The advertised patterns under which messages were taken after that time.
  [[nodiscard]] std::vector<std::string> taken_after(Instant time) const;
  /// Where the `added` entries may have wanted such messages, and the `known` ones did not.
  [[nodiscard]] std::vector<std::string> find(std::span<const wire::InterestT> added,
                                              const ViewEntries& known, Instant time) const;

 private:
  /// When the last message was taken under each pattern.
  std::map<std::string, Instant> taken_;
};

}  // namespace plait::broker::edge
