// The tasks that this broker runs for the history jobs of others, or of its own. Each is one part
// of a query, under the rights that this broker's rules give the job's user.
#pragma once

#include "broker/queries/units/context.hpp"

namespace plait::broker::queries {

class Errands {
 public:
  explicit Errands(Context& context);
  ~Errands();
  Errands(const Errands&) = delete;
  Errands& operator=(const Errands&) = delete;

  void handle(const Holder& from, const letters::ErrandT& order, Now now);
  /// Drops those that are over, or whose jobs' brokers are.
  void sweep();

 private:
  class Errand;

  Context& context_;
  std::map<std::pair<Holder, std::uint64_t>, std::unique_ptr<Errand>> errands_;
};

}  // namespace plait::broker::queries
