// Finds the subscriptions that want a message: a trie of topic patterns, with a predicate index
// wherever filters sit. Patterns and topics must have passed their checks. The order of results
// depends only on the calls made, so a simulation replays.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "protocol/expression/filter.hpp"

namespace plait::routing {

/// No pattern covers all topics that start with '$', so the widest summary needs this one of its
/// own. A MatchIndex takes it, and no subscriber can.
inline constexpr std::string_view every_dollar_topic = "$#";

class MatchIndex {
 public:
  /// Small, dense and reused after removal, so that callers can index vectors by it.
  using Id = std::uint32_t;

  MatchIndex();
  MatchIndex(MatchIndex&&) noexcept;
  MatchIndex& operator=(MatchIndex&&) noexcept;
  ~MatchIndex();

  /// Filters of which it only matters whether any accepts a message. A match names at most one of
  /// them, and takes one for granted once the others have cost `max_weight`.
  struct Party {
    static constexpr std::size_t max_weight = 256;

    std::uint64_t search = 0;
    std::size_t weight = 0;
    bool wants = false;
  };

  /// A null filter accepts every message. The party has to outlive the subscription.
  Id add(std::string_view pattern, std::shared_ptr<const protocol::Filter> filter,
         Party* party = nullptr);
  /// An id that no message matches, for a subscription that another index has.
  Id reserve();
  void remove(Id id);

  [[nodiscard]] bool empty() const { return size() == 0; }
  [[nodiscard]] std::size_t size() const;

  /// Appends each subscription that wants the message loaded in `fields`, once. Returns true if
  /// the topic alone decided, so that the result holds for that topic until the index changes.
  bool match(std::string_view topic, protocol::FieldReader& fields, std::vector<Id>& out);

  /// The same without running any filter: it appends those whose filters may accept the message,
  /// some perhaps more than once.
  void find_candidates(std::string_view topic, protocol::FieldReader& fields, std::vector<Id>& out);

  /// Makes matching these topics next quicker, where there are many.
  void warm(std::span<const std::string_view> topics);

  /// How many times a filter has been run on a message.
  [[nodiscard]] std::uint64_t evaluations() const;
  /// The work of all matches so far, in runs of a short filter.
  [[nodiscard]] std::uint64_t work() const;

 private:
  class Trie;
  std::unique_ptr<Trie> trie_;
};

}  // namespace plait::routing
