#include "broker/store/batch_record.hpp"

namespace plait::broker::store {

std::vector<stored::Run> to_record(const protocol::Selection& messages) {
  std::vector<stored::Run> runs;
  for (const wire::Run run : messages.runs()) runs.emplace_back(run.first(), run.count());
  return runs;
}

protocol::Selection from_record(std::span<const stored::Run> record) {
  std::vector<wire::Run> runs;
  runs.reserve(record.size());
  for (const stored::Run run : record) runs.emplace_back(run.first(), run.count());
  return protocol::Selection::from_wire(runs);
}

stored::BatchT to_record(const protocol::Batch& batch, const protocol::Selection& messages) {
  const wire::Provenance& provenance = batch.provenance();
  stored::BatchT record{.publisher = provenance.publisher(),
                        .first_sequence = provenance.first_sequence(),
                        .origin = provenance.origin(),
                        .incarnation = provenance.incarnation(),
                        .first_offset = provenance.first_offset(),
                        .time_ns = provenance.time_ns(),
                        .log = batch.place().log(),
                        .log_offset = batch.place().first_offset(),
                        .present = to_record(messages),
                        .via = Bytes(batch.via())};
  batch.append_records(record.records, messages);
  return record;
}

protocol::BatchPtr from_record(const stored::BatchT& record) {
  return std::make_shared<const protocol::Batch>(
      wire::Provenance(record.publisher, record.first_sequence, record.origin, record.incarnation,
                       record.first_offset, record.time_ns),
      from_record(record.present), record.records, wire::Place(record.log, record.log_offset),
      record.via);
}

stored::QueuedBatchT to_record(const qos::Arrival& arrival, const Clock& clock) {
  stored::QueuedBatchT record;
  record.batch = std::make_unique<stored::BatchT>(to_record(*arrival.batch, arrival.wanted));
  record.born_ns = clock.presumed_at(arrival.born).count();
  record.path = *arrival.trail;
  if (arrival.terms.timely) record.shelf_life_us = protocol::to_micros(arrival.terms.shelf_life());
  return record;
}

qos::Arrival from_record(const stored::QueuedBatchT& record, const Clock& clock) {
  if (!record.batch || record.path.empty())
    throw protocol::WireError("a stored session's message is malformed");
  const protocol::BatchPtr batch = from_record(*record.batch);
  return {.batch = batch,
          .wanted = batch->present(),
          .born = clock.presumed_when(Duration(record.born_ns)),
          .trail = std::make_shared<const std::vector<std::string>>(record.path),
          .terms = {.budget = protocol::from_micros(record.shelf_life_us),
                    .timely = record.shelf_life_us != 0}};
}

std::vector<stored::Target> to_record(std::span<const wire::Target> targets) {
  std::vector<stored::Target> record;
  record.reserve(targets.size());
  for (const wire::Target& target : targets)
    record.emplace_back(target.subscription(),
                        stored::Run(target.run().first(), target.run().count()));
  return record;
}

std::vector<wire::Target> from_record(std::span<const stored::Target> record) {
  std::vector<wire::Target> targets;
  targets.reserve(record.size());
  for (const stored::Target& target : record)
    targets.emplace_back(target.subscription(),
                         wire::Run(target.run().first(), target.run().count()));
  return targets;
}

stored::GapT to_record(const wire::GapT& gap) {
  return {.subscription = gap.subscription,
          .cause = EnumNameGapCause(gap.cause),
          .count = gap.count,
          .origin = gap.origin};
}

wire::GapT from_record(const stored::GapT& record) {
  const auto& causes = wire::EnumValuesGapCause();
  const auto* cause = std::ranges::find(causes, record.cause, wire::EnumNameGapCause);
  if (cause == std::end(causes)) throw protocol::WireError("a stored gap has an unknown cause");
  return {.subscription = record.subscription,
          .cause = *cause,
          .count = record.count,
          .origin = record.origin};
}

}  // namespace plait::broker::store
