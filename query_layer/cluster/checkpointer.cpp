#include "query_layer/cluster/checkpointer.hpp"

namespace plait::query_layer {
namespace {

constexpr Duration checkpoint_interval = 500ms;
/// A large state is saved less often, so that saving takes a small share of the time...
constexpr Duration interval_per_byte = 250ns;
/// ...unless its entries outgrow both it and this.
constexpr std::size_t long_lineage = 32 * MiB;
/// A lineage of nothing but ticks gets a checkpoint at this size.
constexpr std::size_t idle_lineage = 256 * KiB;
constexpr Duration checkpoint_step = 10ms;

}  // namespace

void Checkpointer::begin_if_due(bool replicated, bool waiting, Instant now) {
  const bool stored = checkpoints_.present();
  if (runner_.checkpointing() || !runner_.receiving() || (!replicated && !stored)) return;
  const std::size_t lineage = replicated ? runner_.lineage_bytes() : 0;
  const bool due = host_.closing() ? !current() : runner_.dirty() && now >= due_;
  if (!waiting && !due && lineage < std::max(size_, runner_.dirty() ? long_lineage : idle_lineage))
    return;
  changed_ = runner_.dirty() || host_.closing();
  closed_ = host_.closing();
  runner_.begin_checkpoint(false, now);
}

bool Checkpointer::is_outrun() const {
  return runner_.lineage_bytes() > std::max(size_, long_lineage);
}

CheckpointPtr Checkpointer::take(Instant now) {
  CheckpointPtr checkpoint = runner_.take_checkpoint(now);
  if (!checkpoint) return nullptr;
  size_ = size_of(checkpoint->state);
  due_ = now + checkpoint_interval + size_ * interval_per_byte;
  if (!checkpoints_.present() || !changed_) return checkpoint;
  const bool last = closed_ && !runner_.dirty() && link_state_.alone();
  checkpoints_.save(key_, {checkpoint, last});
  return checkpoint;
}

Instant Checkpointer::next_deadline(Instant now) const {
  if (runner_.checkpointing() || host_.closing()) return now + checkpoint_step;
  return due_ > now ? due_ : now + checkpoint_interval;
}

bool Checkpointer::current() const {
  return !checkpoints_.present() || !runner_.receiving() ||
         (closed_ && !runner_.checkpointing() && !runner_.dirty());
}

}  // namespace plait::query_layer
