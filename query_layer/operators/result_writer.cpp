#include "query_layer/operators/result_writer.hpp"

namespace plait::query_layer {

ResultWriter::ResultWriter(const std::vector<OutputColumn>& columns) : columns_(columns) {
  for (const OutputColumn& column : columns) {
    std::string name = column.name;
    // Both sides of a join may bring the name through a star.
    while (!column.spread && !named_.insert(name).second) name += '_';
    append_json(labels_.emplace_back(), std::string_view(name));
    labels_.back() += ':';
  }
}

std::string_view ResultWriter::write(std::span<const protocol::Datum> row) {
  text_ = '{';
  brought_.clear();
  for (std::size_t at = 0; at < columns_.size() && text_.size() <= protocol::max_payload_size;
       ++at) {
    const protocol::Datum& datum = row[columns_[at].column];
    if (!columns_[at].spread) {
      if (text_.size() > 1) text_ += ',';
      text_ += labels_[at];
      append_json(text_, datum);
    } else if (const auto* object = std::get_if<protocol::Opaque>(&datum)) {
      spread(columns_[at], object->json);
    }
  }
  text_ += '}';
  return text_;
}

void ResultWriter::spread(const OutputColumn& column, std::string_view object) {
  if (columns_.size() == 1) {
    text_ += object.substr(1, object.size() - 2);
    return;
  }
  if (!document_) document_ = std::make_unique<protocol::JsonDocument>();
  document_->parse(object);
  for (const auto& [member, value] : document_->members()) {
    std::string name(member);
    if (named_.contains(name) && column.name.empty()) continue;
    if (named_.contains(name) || brought_.contains(name)) name.insert(0, column.name + '.');
    append_name(text_, name);
    text_ += value;
    brought_.insert(std::move(name));
  }
}

}  // namespace plait::query_layer
