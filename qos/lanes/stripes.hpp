// Coded multipath. A frame's records are cut into equal stripes and one more that is their
// exclusive or, as in RAID 5. Each takes a path of its own, and all but any one make the whole.
#pragma once

#include <map>
#include <optional>

#include <wire_generated.h>

#include "protocol/base/bytes.hpp"

namespace plait::qos {

Bytes cut_stripe(ByteView records, const wire::Stripe& stripe);

/// Collects the stripes of one lane's frames at their destination.
class StripeAssembler {
 public:
  /// Beyond `limit` bytes it drops the newest unfinished frames, which their origin sends again.
  explicit StripeAssembler(std::size_t limit) : limit_(limit) {}

  /// Gives the records that this stripe completes. Throws WireError if it has an impossible size.
  std::optional<Bytes> add(std::uint64_t sequence, const wire::Stripe& stripe, Bytes bytes);
  /// The frames below that sequence have arrived.
  void forget_below(std::uint64_t sequence);

 private:
  struct Unfinished {
    std::uint32_t size = 0;
    std::uint8_t count = 0;
    std::map<std::uint8_t, Bytes> stripes;
    std::size_t bytes = 0;
  };
  using Frames = std::map<std::uint64_t, Unfinished>;

  void erase(Frames::iterator frame);

  std::size_t limit_;
  std::size_t bytes_ = 0;
  Frames frames_;
};

}  // namespace plait::qos
