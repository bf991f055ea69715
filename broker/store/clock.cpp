#include "broker/store/clock.hpp"

#include <stored_generated.h>

#include "protocol/wire/packing.hpp"

namespace plait::broker::store {

Clock::Clock(const Bytes& saved, std::uint64_t boot, Now now) : boot_(boot), started_(now.steady) {
  if (saved.empty()) return;
  const auto last = protocol::unpack<stored::ClockT>(saved);
  loaded_ = StoreTime(Duration(last.store_ns));
  const bool same_boot = boot != 0 && boot == last.boot;
  const Duration away = std::max(0ns, same_boot ? now.steady - Instant(Duration(last.steady_ns))
                                                : now.wall - WallTime(Duration(last.wall_ns)));
  start_ = loaded_ + (same_boot ? away : 0s);
  unproved_ = Duration(last.presumed_ns) + away - start_.time_since_epoch();
  if (last.message_ns == 0) return;
  message_floor_ =
      WallTime(same_boot ? Duration(last.message_ns) + away : Duration(last.message_lease_ns));
}

Bytes Clock::save(Now now, MessageClock::Saved messages) const {
  return protocol::pack(
      stored::ClockT{.store_ns = at(now.steady).time_since_epoch().count(),
                     .presumed_ns = presumed_at(now.steady).count(),
                     .boot = boot_,
                     .steady_ns = now.steady.time_since_epoch().count(),
                     .wall_ns = now.wall.time_since_epoch().count(),
                     .message_ns = messages.reading.time_since_epoch().count(),
                     .message_lease_ns = messages.lease.time_since_epoch().count()});
}

}  // namespace plait::broker::store
