#include "protocol/batch.hpp"

#include "protocol/attributes.hpp"
#include "protocol/base/limits.hpp"
#include "protocol/properties.hpp"
#include "protocol/topic.hpp"

namespace plait::protocol {

Batch::Batch(const wire::Provenance& provenance, Selection present, ByteView records,
             const wire::Place& place, ByteView via)
    : provenance_(provenance), place_(place), present_(std::move(present)) {
  if (present_.empty()) throw WireError("a batch has no messages");
  if (!via.empty()) via_ = std::make_shared<const Bytes>(via);
  const std::size_t size = records.size();
  records_.reserve(size + padding);
  records_.append(records).append(padding, ' ');
  records = ByteView(records_).substr(0, size);
  starts_.resize(present_.end() - present_.first() + 1);
  std::uint32_t* start = starts_.data();
  std::size_t index = present_.first();
  std::string_view checked_topic;
  for (const wire::Run run : present_.runs()) {
    for (; index < end_of(run); ++index) {
      *start++ = static_cast<std::uint32_t>(size - records.size());
      if (index < run.first()) continue;
      const MessageView message = take_record(records);
      if (message.payload.size() > max_payload_size ||
          std::max(message.attributes.size(), message.properties.size()) > max_attributes_size) {
        throw WireError("a message is over the size limit");
      }
      if (!message.attributes.empty()) check_attributes(message.attributes);
      if (!message.properties.empty()) {
        check_properties(message.properties);
        has_properties_ = true;
      }
      retains_ = retains_ || message.retain;
      if (message.topic == checked_topic && !checked_topic.empty()) continue;
      check_received([&] { check_topic(message.topic); });
      single_topic_ = checked_topic.empty();
      checked_topic = message.topic;
    }
  }
  if (!records.empty()) throw WireError("a batch has bytes after its last message");
  *start = static_cast<std::uint32_t>(size);
}

BatchPtr Batch::trimmed(const BatchPtr& batch, const Selection& wanted) {
  if (batch->starts_.back() <= 2 * batch->size_of(wanted) + 256) return batch;
  return batch->part(wanted, batch->place_);
}

BatchPtr Batch::part(const Selection& wanted, const wire::Place& place) const {
  Bytes records;
  append_records(records, wanted);
  return std::make_shared<const Batch>(provenance_, wanted, records, place, via());
}

BatchPtr Batch::relabelled(const wire::Provenance& provenance) const {
  const auto copy = std::make_shared<Batch>(*this);
  copy->provenance_ = provenance;
  return copy;
}

BatchPtr Batch::dated(WallTime taken) const {
  const auto copy = std::make_shared<Batch>(*this);
  copy->set_time(taken.time_since_epoch().count());
  return copy;
}

void Batch::set_time(std::int64_t time_ns) {
  provenance_ = {provenance_.publisher(),   provenance_.first_sequence(), provenance_.origin(),
                 provenance_.incarnation(), provenance_.first_offset(),   time_ns};
}

std::size_t Batch::size_of(const Selection& selection) const {
  std::size_t size = 0;
  for (const wire::Run run : selection.runs()) size += records(run).size();
  return size;
}

void Batch::append_records(Bytes& out, const Selection& selection) const {
  for (const wire::Run run : selection.runs()) out += records(run);
}

std::size_t Batch::footprint() const {
  constexpr std::size_t queue_entry = 128;
  return sizeof(Batch) + queue_entry + records_.size() + starts_.size() * sizeof(std::uint32_t);
}

}  // namespace plait::protocol
