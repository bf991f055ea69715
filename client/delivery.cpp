#include "client/delivery.hpp"

#include <utility>

namespace plait::client {

Delivery::Delivery(wire::DeliverT& header, ByteView records)
    : batch(header.provenance, protocol::Selection::from_wire(header.present), records),
      path(std::move(header.path)),
      age(protocol::from_micros(header.age_us)) {}

MessageCursor::MessageCursor(std::shared_ptr<const Delivery> delivery, protocol::Selection wanted)
    : wanted_(std::move(wanted)) {
  message_.delivery_ = std::move(delivery);
}

const Message& MessageCursor::next() {
  const wire::Run run = wanted_.runs()[run_];
  message_.index_ = run.first() + taken_of_run_;
  if (++taken_of_run_ == run.count()) {
    ++run_;
    taken_of_run_ = 0;
  }
  const protocol::MessageView view = message_.delivery_->batch.message(message_.index_);
  message_.topic_ = view.topic;
  message_.attributes_ = view.attributes;
  message_.payload_ = view.payload;
  return message_;
}

}  // namespace plait::client
