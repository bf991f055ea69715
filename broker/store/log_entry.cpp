#include "broker/store/log_entry.hpp"

#include "broker/store/record.hpp"

namespace plait::broker::store {
namespace {

wire::LogEntryT header_in(const Record& record) {
  const auto head = protocol::unpack<stored::LogEntryT>(Bytes(record.head));
  wire::LogEntryT header{.provenance = provenance_as<wire::Provenance>(head.provenance),
                         .first_offset = head.first_offset,
                         .stay_first = head.stay_first,
                         .hole_end = head.hole_end};
  for (const stored::Run run : head.present) header.present.emplace_back(run.first(), run.count());
  return header;
}

LogEntry entry_of(LogId log, const wire::LogEntryT& header, ByteView records) {
  return {std::make_shared<const protocol::Batch>(header.provenance,
                                                  protocol::Selection::from_wire(header.present),
                                                  records, wire::Place(log, header.first_offset)),
          header.stay_first, header.hole_end};
}

}  // namespace

LogEntry LogEntry::decode(LogId log, const protocol::Frame& frame) {
  const wire::LogEntryT* header = frame.content.AsLogEntry();
  if (header == nullptr) throw protocol::WireError("a log holds something other than messages");
  return entry_of(log, *header, frame.body);
}

LogEntry LogEntry::from_store(LogId log, ByteView record) {
  const Record parts = Record::take(record);
  return entry_of(log, header_in(parts), parts.body);
}

void LogEntry::append_as_frame(Bytes& out, ByteView record) {
  const Record parts = Record::take(record);
  protocol::append_frame(out, header_in(parts), parts.body);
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
                                        .stay_first = stay_first,
                                        .hole_end = hole_end},
                        batch->size_of(messages));
  batch->append_records(out, messages);
}

void LogEntry::append_record(Bytes& out) const {
  stored::LogEntryT head{.provenance = provenance_as<stored::Provenance>(batch->provenance()),
                         .first_offset = batch->place().first_offset(),
                         .stay_first = stay_first,
                         .hole_end = hole_end};
  for (const wire::Run run : batch->present().runs())
    head.present.emplace_back(run.first(), run.count());
  Record::begin(out, protocol::pack(head), batch->size_of(batch->present()));
  batch->append_records(out, batch->present());
}

Entry LogEntry::for_store(WallTime newest) const {
  const wire::Provenance& provenance = batch->provenance();
  // Results that come again may be cut differently, so it is readers who drop them.
  const std::uint64_t batch_first =
      batch->holds_results() ? batch->place().first_offset() : provenance.first_sequence();
  Entry entry{.log = batch->place().log(),
              .end = batch->place().first_offset() + batch->present().end(),
              .time = std::max(newest, batch->taken()),
              .publisher = provenance.publisher(),
              .sequence = batch_first + batch->present().first(),
              .frame = {},
              .batch_first = batch_first,
              .messages = batch->present()};
  append_record(entry.frame);
  return entry;
}

}  // namespace plait::broker::store
