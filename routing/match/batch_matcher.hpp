// Matches the messages of a batch against several indexes in one pass, so that a payload is parsed
// once however many indexes have filters on it. Where the topic alone decides, a run of messages
// with that topic costs one look-up.
#pragma once

#include <span>
#include <vector>

#include "protocol/batch.hpp"
#include "protocol/expression/evaluation/fields.hpp"
#include "routing/match/match_index.hpp"

namespace plait::routing {

struct Hit {
  MatchIndex::Id id;
  wire::Run run;
};

/// One index, and what it matched in the last batch, in order of the messages.
class Matches {
 public:
  explicit Matches(MatchIndex& index) : index_(index) {}

  [[nodiscard]] MatchIndex& index() const { return index_; }
  [[nodiscard]] std::span<const Hit> hits() const { return hits_; }
  template <class Test>
  void discard(const Test& unwanted) {
    std::erase_if(hits_, [&](const Hit& hit) { return unwanted(hit.id); });
  }

 private:
  friend class BatchMatcher;

  void end_run(std::size_t end);

  MatchIndex& index_;
  std::vector<Hit> hits_;
  /// What the messages from `run_start_` on have matched; not yet in `hits_`.
  std::vector<MatchIndex::Id> ids_;
  std::size_t run_start_ = 0;
  bool by_topic_ = false;
};

/// The work of matching is counted in steps, each about that of running one simple filter.
using Steps = std::size_t;

/// A filter may search all of the payload.
inline Steps steps_per_filter(ByteView payload) {
  return 1 + payload.size() / 1024;
}

class BatchMatcher {
 public:
  struct Matched {
    /// The messages from this index on were left for another call.
    std::size_t end;
    Steps steps;
  };

  /// Stops after the message with which it has taken `limit` steps.
  Matched match(const protocol::Batch& batch, const protocol::Selection& selection,
                std::initializer_list<Matches*> indexes, Steps limit = SIZE_MAX);
  /// The messages of the last match whose payloads a filter needed, and could not read.
  [[nodiscard]] const protocol::Selection& unreadable() const { return unreadable_; }

 private:
  /// Returns the index after the last message that it has matched.
  std::size_t match_run(const protocol::Batch& batch, wire::Run run,
                        std::initializer_list<Matches*> indexes, Steps limit, Steps& steps);

  protocol::FieldReader fields_;
  protocol::Selection unreadable_;
};

}  // namespace plait::routing
