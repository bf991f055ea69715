#include "broker/queries/checkpointer.hpp"

#include "broker/store/packing.hpp"

namespace plait::broker::queries {
namespace {

constexpr Duration checkpoint_interval = 500ms;
/// A large state is saved less often, so that saving takes a small share of the node's time.
constexpr Duration interval_per_byte = 1us;
constexpr Duration longest_hold = 200ms;

}  // namespace

Instant Checkpointer::advance(QueryId id, bool published, bool closing, Instant now) {
  if (!services_.storage.present()) return never;
  if (now < due_ && !closing) return due_;
  const std::uint64_t activity = host_.activity(id);
  if (activity == saved_activity_ && closed_ == closing) return due_ = now + checkpoint_interval;

  std::optional<stored::CheckpointT> checkpoint = published ? host_.checkpoint(id) : std::nullopt;
  if (!checkpoint) {
    if (held_until_ == Instant()) host_.hold(id, held_until_ = now + longest_hold);
    if (now < held_until_) return now + 1ms;
    held_until_ = {};
    return due_ = now + (saved_activity_ ? checkpoint_interval : 1ms);
  }
  if (std::exchange(held_until_, {}) != Instant()) host_.hold(id, now);
  checkpoint->id = definition_;
  checkpoint->last = closing && services_.overlay.roster().members().size() == 1;
  Bytes value = store::pack(*checkpoint);
  saved_activity_ = activity;
  closed_ = closing;
  due_ = now + checkpoint_interval + value.size() * interval_per_byte;
  if (const std::uint64_t hash = protocol::stable_hash(value);
      std::exchange(saved_hash_, hash) != hash)
    services_.storage.put(key_, std::move(value));
  return due_;
}

}  // namespace plait::broker::queries
