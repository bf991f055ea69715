// Where a publisher's stays begin in this broker's logs.
//
// A reader of history drops from one log the sequences that a stay in another has spanned, as they
// are retries. So a stay must span no message that its log lacks: a new one begins after each
// refusal. One also begins where topics move under a durable policy. Lanes keep the order across
// that by barriers, and a reader of history by the stay.
#pragma once

#include <map>
#include <set>

#include "qos/arrival.hpp"

namespace plait::broker {

class LogStays {
 public:
  /// The newest refusals that are remembered, for the parts that wait to be stored.
  static constexpr std::size_t max_refusals = 4096;

  void handle_move(const std::string& policy, std::uint64_t next_sequence) {
    moves_[policy] = next_sequence;
  }
  /// `end` is the sequence after the refused messages.
  void handle_refusal(std::uint64_t end);

  /// Takes from `part` its messages up to the next refusal, and gives them their stay.
  qos::Arrival take_first(qos::Arrival& part, const std::string& policy) const;

 private:
  std::map<std::string, std::uint64_t> moves_;
  std::set<std::uint64_t> refusal_ends_;
};

}  // namespace plait::broker
