#include "protocol/wire/log_entry.hpp"

#include "protocol/wire/record.hpp"

namespace plait::protocol {
namespace {

wire::LogEntryT header_in(const Record& record) {
  const auto head = unpack<stored::LogEntryT>(Bytes(record.head));
  wire::LogEntryT header{.provenance = provenance_as<wire::Provenance>(head.provenance),
                         .first_offset = head.first_offset,
                         .epoch_first = head.epoch_first,
                         .hole_end = head.hole_end,
                         .via = head.via};
  for (const stored::Run run : head.present) header.present.emplace_back(run.first(), run.count());
  return header;
}

LogEntry entry_of(LogId log, const wire::LogEntryT& header, ByteView records) {
  return {std::make_shared<const Batch>(header.provenance, Selection::from_wire(header.present),
                                        records, wire::Place(log, header.first_offset), header.via),
          header.epoch_first, header.hole_end};
}

}  // namespace

LogEntry LogEntry::from_store(LogId log, ByteView record) {
  const Record parts = Record::take(record);
  return entry_of(log, header_in(parts), parts.body);
}

void LogEntry::append_as_frame(Bytes& out, ByteView record) {
  const Record parts = Record::take(record);
  append_frame(out, header_in(parts), parts.body);
}

std::vector<LogEntry> LogEntry::decode_all(LogId log, ByteView frames) {
  std::vector<LogEntry> entries;
  while (!frames.empty()) {
    const std::size_t size = frames.size() < frame_prefix_size ? SIZE_MAX : size_of_frame(frames);
    if (size > frames.size()) throw WireError("a page is cut short");
    const Frame frame = decode_frame(frames.substr(0, size));
    const wire::LogEntryT* header = frame.content.AsLogEntry();
    if (header == nullptr) throw WireError("a log holds something other than messages");
    entries.push_back(entry_of(log, *header, frame.body));
    frames.remove_prefix(size);
  }
  return entries;
}

void LogEntry::append_to(Bytes& out, const Selection& messages) const {
  begin_frame(out,
              wire::LogEntryT{.provenance = batch->provenance(),
                              .first_offset = batch->place().first_offset(),
                              .present = messages.to_wire(),
                              .epoch_first = epoch_first,
                              .hole_end = hole_end,
                              .via = Bytes(batch->via())},
              batch->size_of(messages));
  batch->append_records(out, messages);
}

void LogEntry::append_record(Bytes& out) const {
  stored::LogEntryT head{.provenance = provenance_as<stored::Provenance>(batch->provenance()),
                         .first_offset = batch->place().first_offset(),
                         .epoch_first = epoch_first,
                         .hole_end = hole_end,
                         .via = Bytes(batch->via())};
  for (const wire::Run run : batch->present().runs())
    head.present.emplace_back(run.first(), run.count());
  Record::begin(out, pack(head), batch->size_of(batch->present()));
  batch->append_records(out, batch->present());
}

}  // namespace plait::protocol
