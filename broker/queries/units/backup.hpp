// One replica as the unit's owner sees it: it carries the replicator's letters, and does the rounds
// that the replica asks for.
#pragma once

#include "broker/queries/units/context.hpp"
#include "query_layer/recovery/replicator.hpp"

namespace plait::broker::queries {

class Backup {
 public:
  Backup(Context& context, const Seat& seat, const Holder& holder, std::uint64_t first,
         Instant now);
  /// Has the replica dropped.
  ~Backup();
  Backup(const Backup&) = delete;
  Backup& operator=(const Backup&) = delete;

  /// It ignores what an earlier replica at that broker had to say.
  void handle(const Correspondent& from, letters::ProgressT progress, Instant now);
  /// Returns when to call again, if no letter comes first.
  Instant advance(const Runner& runner, const query_layer::Replicator::Pace& pace, Instant now);
  /// The replica may be needed after this object is gone.
  void bequeath() { bequeathed_ = true; }
  /// Whether it counts among those of its broker.
  void set_counted(bool counted);

  query_layer::Replicator& replicator() { return replicator_; }
  [[nodiscard]] const query_layer::Replicator& replicator() const { return replicator_; }
  /// It could take the unit over from its last entry...
  [[nodiscard]] bool ready() const;
  /// ...and no broker that is out of reach may have sent messages to this one alone.
  [[nodiscard]] bool certain() const;
  /// It has refused, has gone, or does not answer.
  [[nodiscard]] bool broken(Instant now) const;

 private:
  [[nodiscard]] bool awaits_answers() const;
  /// Returns whether it has to be called again soon.
  bool do_round(const Runner& runner);

  Context& context_;
  Correspondent peer_;
  query_layer::Replicator replicator_;
  /// Since when it has owed an answer, with nothing on its way to it.
  Instant silent_since_;
  bool bequeathed_ = false;
  bool counted_ = false;

  std::uint64_t round_ = 0;
  std::uint64_t ticket_ = 0;
  /// The runs that have not answered, and whether the replica has yet to hear of that.
  std::vector<Holder> doubts_;
  bool untold_ = false;
  /// For each feed, the last item that came before those answers.
  std::vector<std::uint64_t> serials_;
};

}  // namespace plait::broker::queries
