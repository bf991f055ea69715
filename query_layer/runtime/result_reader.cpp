#include "query_layer/runtime/result_reader.hpp"

namespace plait::query_layer {

void ResultReader::refill() {
  while (!chunk_ ||
         (table_ == rows().tables.size() && (!with_rejects_ || row_ == rows().rejects.size()))) {
    if (chunk_) {
      ended_ = ended_ || rows().progress.ended;
      watermark_ = rows().progress.watermark;
    }
    table_ = row_ = 0;
    chunk_ = dataflow_.take_results(id_);
    if (!chunk_) return;
  }
}

ResultReader::Row ResultReader::front() const {
  if (table_ == rows().tables.size()) {
    const Reject& reject = rows().rejects[row_];
    return {reject.json, reject.spot, nullptr, chunk_->sequence};
  }
  const Table& table = *rows().tables[table_];
  const Stamp& stamp = table.stamp(row_);
  return {std::get<ByteView>(table.at(0, row_)), stamp.spot, &stamp, chunk_->sequence};
}

void ResultReader::pop() {
  ++row_;
  if (table_ < rows().tables.size()) {
    if (row_ < rows().tables[table_]->size()) return;
    row_ = 0;
    ++table_;
  }
  refill();
}

void ResultReader::append_front(Bytes& records, std::string_view topic) const {
  const Row row = front();
  Bytes attributes;
  if (!row.is_reject() && row.stamp->details != nullptr) {
    const ByteView replaces = row.stamp->details->replaces;
    const bool fits = replaces.size() + KiB <= protocol::max_attributes_size;
    protocol::append_attribute(attributes, {protocol::replaces_attribute,
                                            fits ? protocol::Value(replaces) : protocol::Value()});
  }
  protocol::append_record(records, {.topic = topic, .attributes = attributes, .payload = row.json});
}

}  // namespace plait::query_layer
