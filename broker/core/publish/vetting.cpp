#include "broker/core/publish/vetting.hpp"

#include "protocol/properties.hpp"

namespace plait::broker {

namespace {

/// For the hot path: it usually reads one byte of a batch with one topic, else one a message.
bool has_reserved_topic(const protocol::Batch& batch) {
  if (batch.single_topic()) return is_reserved(batch.message(batch.present().first()).topic);
  bool found = false;
  batch.present().for_each(
      [&](std::size_t index) { found = found || is_reserved(batch.message(index).topic); });
  return found;
}

}  // namespace

std::vector<Refused> Vetting::vet(Session& session, const protocol::Batch& batch, bool conditional,
                                  Instant now) {
  std::vector<Refused> refused;
  const Rights& rights = *session.rights;
  BlockedTopics* blocked = session.blocked ? &*session.blocked : nullptr;
  if (rights.unrestricted() && !conditional && !batch.retains() && !has_reserved_topic(batch) &&
      (blocked == nullptr || blocked->empty())) {
    return refused;
  }
  const std::size_t reserved = reserved_;
  std::size_t taken = batch.present().size();
  const auto refuse = [&](std::size_t index, wire::RefusalCause cause, const auto& explain) {
    --taken;
    if (blocked != nullptr && cause != wire::RefusalCause::not_authorized)
      blocked->block(batch, index);
    if (!refused.empty() && refused.back().cause == cause &&
        protocol::end_of(refused.back().messages) == index) {
      refused.back().messages = protocol::run_between(refused.back().messages.first(), index + 1);
    } else {
      refused.push_back({protocol::run_of(index), cause, explain()});
    }
  };
  std::string_view topic;
  bool allowed = false;

  batch.present().for_each([&](std::size_t index) {
    const protocol::MessageView message = batch.message(index);
    if (std::exchange(topic, message.topic) != message.topic) {
      allowed = rights.allows(Action::publish, topic);
    }
    if (!allowed) {
      refuse(index, wire::RefusalCause::not_authorized,
             [&] { return rights.denial(Action::publish, topic); });
    } else if (conditional && protocol::decode_properties(message.properties).id == ByteView()) {
      refuse(index, wire::RefusalCause::bad_input, [] { return "its id is empty"; });
    } else if (blocked != nullptr && blocked->blocks(batch, index)) {
      refuse(index, wire::RefusalCause::limit, [] { return BlockedTopics::reason; });
    } else if (message.retain && storage_.full() && is_bulky(message)) {
      refuse(index, wire::RefusalCause::storage, [&] { return publishers_.store_failure(); });
    } else if (message.retain && !retained_.reserve(message, reserved_, now)) {
      refuse(index, wire::RefusalCause::limit, [&] {
        if (retained_.frozen())
          return std::string("the broker has no memory left for retained messages");
        return fmt::format("the broker has its limit of {} KiB of retained messages",
                           retained_.limit() / KiB);
      });
    }
  });
  if (reserved_ > reserved)
    reservations_[batch.provenance().first_offset()] = {taken, reserved_ - reserved};
  return refused;
}

void Vetting::release(std::uint64_t first_offset, std::size_t messages) {
  if (const auto held = reservations_.find(first_offset); held != reservations_.end()) {
    held->second.messages -= messages;
    if (held->second.messages == 0) reserved_ -= reservations_.extract(held).mapped().bytes;
  }
}

}  // namespace plait::broker
