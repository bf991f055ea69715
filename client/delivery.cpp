#include "client/delivery.hpp"

#include <ranges>

#include "client/gaps.hpp"

namespace plait::client {
namespace {

constexpr std::uint64_t longest_age_us = std::chrono::years(100) / 1us;

}  // namespace

Delivery::Delivery(wire::DeliverT& header, ByteView records, Instant now)
    : batch(header.provenance, protocol::Selection::from_wire(header.present), records,
            header.place),
      path(header.tries == 0 ? std::move(header.path) : header.path),
      age(protocol::from_micros(header.age_us) +
          std::chrono::microseconds(std::min(header.more_age_us, longest_age_us))),
      expiry(header.shelf_life_us == 0 || header.tries > 0
                 ? never
                 : now - age + protocol::from_micros(header.shelf_life_us)),
      retained(header.retained),
      tries(header.tries) {}

MessageCursor::MessageCursor(std::shared_ptr<const Delivery> delivery, protocol::Selection wanted)
    : wanted_(std::move(wanted)) {
  message_.delivery_ = std::move(delivery);
}

std::optional<Gap> MessageCursor::expire(Instant now) {
  const Delivery& delivery = *message_.delivery_;
  if (done() || now <= delivery.expiry) return std::nullopt;
  const std::size_t left = wanted_.within(next_index(), wanted_.end()).size();
  run_ = wanted_.runs().size();
  return make_gap(wire::GapCause::expired, left,
                  delivery.path.empty() ? "" : delivery.path.front());
}

void MessageCursor::keep_newest(std::unordered_set<std::string_view>& later) {
  if (done()) return;
  std::vector<std::size_t> indexes;
  wanted_.within(next_index(), wanted_.end()).for_each([&](std::size_t index) {
    indexes.push_back(index);
  });
  std::vector<std::size_t> kept;
  for (const std::size_t index : std::views::reverse(indexes)) {
    if (later.insert(message_.delivery_->batch.message(index).topic).second) kept.push_back(index);
  }
  wanted_ = {};
  run_ = taken_of_run_ = 0;
  for (const std::size_t index : std::views::reverse(kept)) wanted_.add(protocol::run_of(index));
}

const Message& MessageCursor::next() {
  const wire::Run run = wanted_.runs()[run_];
  message_.index_ = next_index();
  if (++taken_of_run_ == run.count()) {
    ++run_;
    taken_of_run_ = 0;
  }
  const protocol::MessageView view = message_.delivery_->batch.message(message_.index_);
  message_.topic_ = view.topic;
  message_.attributes_ = view.attributes;
  message_.payload_ = view.payload;
  message_.properties_ = view.properties;
  return message_;
}

}  // namespace plait::client
