// What an edge and its hub compare, to spare the link retained messages that the edge has already.
#pragma once

#include "broker/core/retained/store.hpp"
#include "protocol/expression/evaluation/fields.hpp"
#include "protocol/expression/filter.hpp"

namespace plait::broker::edge {

/// An edge's Recall covers at most so many of its entries.
inline constexpr std::size_t recall_range = 4096;

class RecallDigest {
 public:
  /// A filter that cannot be compiled lets all pass.
  explicit RecallDigest(const std::string& filter) {
    try {
      if (!filter.empty()) filter_ = protocol::Filter::compile(filter);
    } catch (const protocol::InputError&) {
      filter_ = nullptr;
    }
  }

  /// Returns false, and leaves it out, if the entry is live and fails the filter.
  bool add(const retained::Entry& entry, Instant now) {
    const protocol::MessageView message = entry.message();
    if (filter_ && entry.live(now)) {
      fields_.load(message, entry.batch->taken());
      if (!filter_->accepts(fields_)) return false;
    }
    Bytes record;
    protocol::append_record(record, message);
    value_ ^= protocol::stable_hash(record);
    return true;
  }
  [[nodiscard]] std::uint64_t value() const { return value_; }
  [[nodiscard]] std::size_t weight() const { return filter_ ? filter_->weight() : 0; }

 private:
  std::shared_ptr<const protocol::Filter> filter_;
  protocol::FieldReader fields_;
  std::uint64_t value_ = 0;
};

}  // namespace plait::broker::edge
