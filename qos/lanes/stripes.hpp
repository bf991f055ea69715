// Coded multipath. A frame's records are cut into equal stripes and one more that is their
// exclusive or, as in RAID 5. Each takes a path of its own, and all but any one make the whole.
#pragma once

#include <map>

#include "protocol/batch.hpp"

namespace plait::qos {

/// Cuts stripe `index` of `count` from those messages, and describes it in `header`. Only the first
/// two have the batch's whole provenance, since one of them has to arrive.
Bytes cut_stripe(const protocol::Batch& batch, const protocol::Selection& wanted,
                 std::uint8_t count, std::uint8_t index, wire::DataT& header);

/// Collects the stripes of one lane's frames at their destination.
class StripeAssembler {
 public:
  /// Beyond `limit` bytes it drops the newest unfinished frames, which their origin sends again.
  explicit StripeAssembler(std::size_t limit) : limit_(limit) {}

  /// Gives the batch that this stripe completes, or null. Throws WireError.
  protocol::BatchPtr add(std::uint64_t sequence, const wire::DataT& header,
                         const protocol::Selection& wanted, Bytes bytes);
  /// The frames below that sequence have arrived.
  void forget_below(std::uint64_t sequence);

 private:
  struct Unfinished {
    std::uint32_t size = 0;
    std::uint8_t count = 0;
    std::map<std::uint8_t, Bytes> stripes;
    std::size_t bytes = 0;
    wire::Provenance provenance{};
    wire::Place place{};
    Bytes via{};
  };
  using Frames = std::map<std::uint64_t, Unfinished>;

  void erase(Frames::iterator frame);

  std::size_t limit_;
  std::size_t bytes_ = 0;
  Frames frames_;
};

}  // namespace plait::qos
