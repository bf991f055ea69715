#include "protocol/stream_marks.hpp"

#include "protocol/base/ids.hpp"
#include "protocol/sequences.hpp"

namespace plait::protocol {

StreamMarks::Sorted StreamMarks::sort(const Batch& batch, const Selection& messages, Source source,
                                      std::uint64_t reader) {
  Sorted sorted;
  for (const wire::Run run : messages.runs()) {
    for (std::size_t first = run.first(); first < end_of(run);) {
      const std::string_view topic = batch.message(first).topic;
      std::size_t end = batch.single_topic() ? end_of(run) : first + 1;
      while (end < end_of(run) && batch.message(end).topic == topic) ++end;
      sort_run(batch, run_between(first, end), source, reader, sorted);
      first = end;
    }
  }
  return sorted;
}

StreamMarks::Stream StreamMarks::stream_of(const Batch& batch, std::size_t index,
                                           std::uint64_t reader) {
  return {batch.provenance().publisher(), stable_hash(batch.message(index).topic) ^ reader};
}

/// The run has one topic.
void StreamMarks::sort_run(const Batch& batch, wire::Run run, Source source, std::uint64_t reader,
                           Sorted& sorted) {
  const std::uint64_t base = batch.provenance().first_sequence();
  Mark& mark = marks_[stream_of(batch, run.first(), reader)];
  if (mark.source != source.id || mark.end == 0) {
    const Selection all(run);
    if (!batch.holds_results())
      sorted.overtaken = sorted.overtaken.united(SequenceRange{0, mark.first}.among(all, base));
    const Selection fresh = all.without(SequenceRange{0, mark.end}.among(all, base));
    // A source that goes on from what has been delivered leaves no hole.
    if (!batch.edge().empty() &&
        fresh.size() + sorted.overtaken.shared_with(all).size() < all.size())
      mark.repeated_by = source.id;
    if (fresh.empty()) return;
    run = run_between(fresh.first(), fresh.end());
    if (source.early) return sorted.fresh.add(run);
    const bool contiguous = source.contiguous || mark.repeated_by == source.id;
    mark = {source.id, contiguous && mark.end != 0 ? mark.first : base + run.first(), 0};
  } else if (source.repeats) {
    if (mark.end >= base + end_of(run)) return;
    if (mark.end > base + run.first()) run = run_between(mark.end - base, end_of(run));
  }
  if (!source.early) mark.end = std::max(mark.end, base + end_of(run));
  sorted.fresh.add(run);
}

}  // namespace plait::protocol
