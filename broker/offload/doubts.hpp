// The broker runs that were out of reach, and had never published, as clients moved here. Until
// such a run has this broker's summary, it sends what it takes for them to their last broker.
#pragma once

#include "broker/offload/shared.hpp"

namespace plait::broker::offload {

class Doubts {
 public:
  explicit Doubts(Shared& shared) : shared_(shared), layers_(shared.layers) {}

  void add(const Holder& run, Session& session, Instant now);
  /// Reports the runs that prove to have published. Call after every link-state record, so that the
  /// gap comes before that run's messages, and before letters are sent.
  void review(Instant now);
  /// Forgets the clients that have gone, and the doubts that then concern nobody.
  void sweep();

 private:
  struct Doubt {
    std::set<PublisherId> clients;
    /// Asks the run whether it has the summary. 0 while it is out of reach.
    std::uint64_t flush = 0;
  };

  /// Returns whether the doubt is gone, one way or the other.
  bool resolve(const Holder& run, Doubt& doubt, Instant now);
  void report(Session& session, const wire::LinkStateT* origin, Instant now);

  Shared& shared_;
  Layers& layers_;
  std::map<Holder, Doubt> doubts_;
};

}  // namespace plait::broker::offload
