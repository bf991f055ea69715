// Messages that one publisher sent together: the unit of allocation, matching, routing and repair.
// A batch is immutable and shared by every queue that needs it. Its messages keep the indexes that
// they were published with, so both identities of each follow from the batch's provenance.
#pragma once

#include <memory>
#include <utility>

#include "protocol/base/time.hpp"
#include "protocol/message.hpp"
#include "protocol/selection.hpp"
#include "protocol/via.hpp"

namespace plait::protocol {

/// Sequences from here on are those of a query's results. Whoever takes a query over publishes
/// again, under the same sequences, all that may not have been delivered.
inline constexpr std::uint64_t first_result = std::uint64_t{1} << 61;

class Batch;
using BatchPtr = std::shared_ptr<const Batch>;

class Batch {
 public:
  /// This many bytes after any payload may be read, which lets JSON be parsed in place.
  static constexpr std::size_t padding = 64;

  /// Throws WireError unless `records` is exactly one valid message for each of `present`.
  Batch(const wire::Provenance& provenance, Selection present, ByteView records,
        const wire::Place& place = {}, ByteView via = {});

  /// A batch that holds `wanted` and pins little else: `batch` itself, or a copy of that part.
  static BatchPtr trimmed(const BatchPtr& batch, const Selection& wanted);

  /// A copy of some of its messages.
  [[nodiscard]] BatchPtr part(const Selection& wanted, const wire::Place& place) const;
  /// A copy with another provenance.
  [[nodiscard]] BatchPtr relabelled(const wire::Provenance& provenance) const;
  /// A copy that was taken at another time.
  [[nodiscard]] BatchPtr dated(WallTime taken) const;

  [[nodiscard]] const wire::Provenance& provenance() const { return provenance_; }
  [[nodiscard]] const Selection& present() const { return present_; }
  [[nodiscard]] const wire::Place& place() const { return place_; }
  /// An encoded Via, or empty.
  [[nodiscard]] ByteView via() const { return via_ ? ByteView(*via_) : ByteView(); }
  /// The name of the edge from which it came into the core, or empty.
  [[nodiscard]] std::string_view edge() const { return Via::decode(via()).edge; }
  [[nodiscard]] bool durable() const { return place_.log() != LogId::none; }
  [[nodiscard]] bool holds_results() const { return provenance_.first_sequence() >= first_result; }
  /// By its origin's clock.
  [[nodiscard]] WallTime taken() const { return WallTime(Duration(provenance_.time_ns())); }
  /// Both only before the batch is shared.
  void set_time(std::int64_t time_ns);
  void set_provenance(const wire::Provenance& provenance) { provenance_ = provenance; }
  /// Whether every message has the same topic.
  [[nodiscard]] bool single_topic() const { return single_topic_; }
  /// Whether any message is to be retained.
  [[nodiscard]] bool retains() const { return retains_; }
  /// Whether any message has properties.
  [[nodiscard]] bool has_properties() const { return has_properties_; }

  /// Arguments from here on name only messages that are present.
  [[nodiscard, gnu::always_inline]] MessageView message(std::size_t index) const {
    const char* at = records_.data() + starts_[index - present_.first()];
    return read_record(
        [&](std::size_t size) { return ByteView(std::exchange(at, at + size), size); });
  }
  [[nodiscard]] std::size_t size_of(const Selection& selection) const;
  void append_records(Bytes& out, const Selection& selection) const;

  /// The memory that holding the batch costs, which is what queues are charged.
  [[nodiscard]] std::size_t footprint() const;

  /// How many queues are charged for it. Only the node's thread may use this.
  [[nodiscard]] std::uint32_t& charges() const { return charges_.count; }

 private:
  /// A copy of a batch is in no queue.
  struct Charges {
    Charges() = default;
    Charges(const Charges& /*other*/) {}
    Charges& operator=(const Charges&) = delete;
    std::uint32_t count = 0;
  };

  [[nodiscard]] ByteView records(wire::Run run) const {
    const std::uint32_t start = starts_[run.first() - present_.first()];
    return {records_.data() + start, starts_[end_of(run) - present_.first()] - start};
  }

  wire::Provenance provenance_;
  wire::Place place_;
  Selection present_;
  Bytes records_;
  std::shared_ptr<const Bytes> via_;
  /// Where each record starts, from the first present index on. An absent message has no bytes.
  boost::container::small_vector<std::uint32_t, 2> starts_;
  bool single_topic_ = true;
  bool retains_ = false;
  bool has_properties_ = false;
  mutable Charges charges_;
};

}  // namespace plait::protocol
