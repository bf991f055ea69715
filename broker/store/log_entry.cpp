#include "broker/store/log_entry.hpp"

namespace plait::broker::store {

LogEntry LogEntry::decode(LogId log, const protocol::Frame& frame) {
  const wire::LogEntryT* header = frame.content.AsLogEntry();
  if (header == nullptr) throw protocol::WireError("a log holds something other than messages");
  return {std::make_shared<const protocol::Batch>(
              header->provenance, protocol::Selection::from_wire(header->present), frame.body,
              wire::Place(log, header->first_offset)),
          header->stay_first};
}

std::vector<LogEntry> LogEntry::decode_all(LogId log, ByteView frames) {
  std::vector<LogEntry> entries;
  while (!frames.empty()) {
    const std::size_t size =
        frames.size() < protocol::frame_prefix_size ? SIZE_MAX : protocol::size_of_frame(frames);
    if (size > frames.size()) throw protocol::WireError("a page is cut short");
    entries.push_back(decode(log, protocol::decode_frame(frames.substr(0, size))));
    frames.remove_prefix(size);
  }
  return entries;
}

void LogEntry::append_to(Bytes& out, const protocol::Selection& messages) const {
  protocol::begin_frame(out,
                        wire::LogEntryT{.provenance = batch->provenance(),
                                        .first_offset = batch->place().first_offset(),
                                        .present = messages.to_wire(),
                                        .stay_first = stay_first},
                        batch->size_of(messages));
  batch->append_records(out, messages);
}

Entry LogEntry::for_store(WallTime newest) const {
  const wire::Provenance& provenance = batch->provenance();
  Entry entry{
      batch->place().log(),
      batch->place().first_offset() + batch->present().end(),
      std::max(newest, batch->taken()),
      provenance.publisher(),
      // Results that come again may be cut differently, so it is readers who drop them.
      (batch->holds_results() ? batch->place().first_offset() : provenance.first_sequence()) +
          batch->present().first(),
      {}};
  append_to(entry.frame, batch->present());
  return entry;
}

}  // namespace plait::broker::store
