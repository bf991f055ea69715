// The work queues of the whole overlay, as the registry holds them.
//
// Two brokers may each create a group's queue before they hear of the other. The older queue then
// serves the group, as it has all the jobs of the younger. Beside each definition lies a position
// that its owner renews now and then, from which the queue goes on if all its copies are lost.
#pragma once

#include <control_generated.h>
#include <stored_generated.h>

#include "broker/core/queues/job.hpp"
#include "overlay/overlay.hpp"
#include "qos/budgets/policy.hpp"

namespace plait::broker::queues {

inline constexpr std::size_t max_queues = 4096;
/// A job's dead letter has the topic `$dead/GROUP/TOPIC`.
inline constexpr std::string_view dead_letter_pattern = "$dead/#";

using Definition = stored::QueueDefinitionT;

inline control::Key key_of(QueueId queue) {
  return {static_cast<std::uint64_t>(queue), 1, 0};
}

/// The id as the registry, the store and reports spell it, and back.
std::string text_of(QueueId queue);
QueueId queue_named(std::string_view text);

class Catalog {
 public:
  explicit Catalog(overlay::Overlay& overlay) : overlay_(overlay) {}

  /// The results of these three last until the next change.
  const std::map<QueueId, Definition>& all();
  const Definition* find(QueueId queue);
  /// The queue that serves the group, or none.
  QueueId of(GroupId group);
  [[nodiscard]] bool serves(QueueId queue);
  /// Grows whenever a definition may have come or gone.
  [[nodiscard]] std::uint64_t version() const;

  /// Throws Refusal if there are too many.
  void check_room() const;
  /// Throws InputError if the registry is full.
  void add(QueueId queue, const Definition& definition, WallTime now);
  void erase(QueueId queue, WallTime now);

  /// A packed stored::QueueState. Null until the queue knows where it starts.
  [[nodiscard]] const Bytes* position(QueueId queue) const;
  void set_position(QueueId queue, Bytes state, WallTime now);
  /// Erases the positions that were written after their queues had been removed.
  void sweep(WallTime now);

  /// Dead letters are durable whatever the policies say. Unless one is for them, they get as many
  /// copies as any queue's jobs have.
  void add_dead_letter_policy(std::vector<qos::Policy>& policies);

 private:
  void follow_registry();

  overlay::Overlay& overlay_;
  std::uint64_t followed_ = 0;
  std::map<QueueId, Definition> definitions_;
  /// Each group's queues, oldest first.
  std::set<std::tuple<GroupId, std::int64_t, QueueId>> by_group_;
};

}  // namespace plait::broker::queues
