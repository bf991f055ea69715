#include "broker/mqtt/receiver.hpp"

namespace plait::broker::mqtt {

void Receiver::handle_publish(Channel& channel, const Publish& publish, Draft& draft) {
  if (draft.count() == 0 && !intake_.has_room(session_)) {
    ++counters_.clients_cut_off;
    throw Violation(Reason::server_busy, "too many messages already wait here");
  }
  const std::string_view topic = channel.client_aliases.resolve(publish);
  const bool v5 = channel.encoder.v5();
  const bool repeat = publish.qos == 2 && unreleased_.contains(publish.id);
  if (publish.qos > 0 && !repeat && ++unfinished_ > max_unfinished && v5) {
    throw Violation(Reason::receive_maximum_exceeded,
                    fmt::format("it has more than {} messages unacknowledged", max_unfinished));
  }

  const auto index = static_cast<std::uint16_t>(draft.count());
  const std::optional<Refusal> refusal = repeat ? std::nullopt : draft.add(topic, publish);
  if (refusal) {
    ++counters_.publishes_refused;
    if (!untold_ && (!v5 || publish.qos == 0)) untold_ = refusal;
  }
  if (publish.qos == 0) return;

  Receipt& receipt = receipts_.emplace_back(
      Receipt{{publish.qos == 1 ? PacketType::puback : PacketType::pubrec, publish.id}});
  if (refusal) {
    refuse(receipt, *refusal);
  } else if (!repeat) {
    receipt.index = index;
    if (publish.qos == 2) unreleased_.insert(publish.id);
  }
}

void Receiver::refuse(Receipt& receipt, const Refusal& refusal) {
  receipt.packet.reason = refusal.reason;
  receipt.cause = refusal.cause;
  if (receipt.packet.type == PacketType::pubrec) unreleased_.erase(receipt.packet.id);
}

std::optional<Refusal> Receiver::flush(Channel& channel, Draft& draft, Now now) {
  if (draft.count() == 0 && receipts_.empty()) return std::exchange(untold_, {});
  const std::vector<Refused> refusals = submit(draft.records(), draft.count(), now);
  draft.clear();

  std::vector<Receipt>& receipts = waiting_.back().receipts;
  auto receipt = receipts.begin();
  for (const auto& [messages, cause, reason] : refusals) {
    const bool denied = cause == wire::RefusalCause::not_authorized;
    const Refusal refusal{denied ? Reason::not_authorized : Reason::quota_exceeded, reason};
    std::size_t told = 0;
    for (; receipt != receipts.end() && receipt->index < protocol::end_of(messages); ++receipt) {
      if (receipt->index < messages.first()) continue;
      refuse(*receipt, refusal);
      ++told;
    }
    if (!untold_ && (told < messages.count() || !channel.encoder.v5())) untold_ = refusal;
  }
  send_receipts(&channel);
  return std::exchange(untold_, {});
}

std::vector<Refused> Receiver::submit(ByteView records, std::size_t count, Now now) {
  const wire::PublishT header{.first_sequence = next_sequence_,
                              .count = static_cast<std::uint16_t>(count)};
  const std::size_t bytes = sizeof(Waiting) + records.size() + receipts_.size() * sizeof(Receipt);
  waiting_.push_back({next_sequence_, bytes, std::exchange(receipts_, {}), count == 0});
  waiting_bytes_ += bytes;
  next_sequence_ += count;
  if (count == 0) return {};
  return intake_.handle_publish(session_, header, records, now);
}

void Receiver::publish_will(const Will& will, Now now) {
  if (intake_.has_room(session_)) {
    submit(will.record, 1, now);
  } else {
    ++counters_.publishes_refused;
  }
}

void Receiver::handle_release(const Channel& channel, PacketId id) {
  const bool known = unreleased_.erase(id) > 0;
  if (known && unfinished_ > 0) --unfinished_;
  channel.send(connections_, [&](Bytes& out) {
    return channel.encoder.acknowledge(
        out, {PacketType::pubcomp, id, known ? Reason::success : Reason::packet_id_not_found});
  });
}

void Receiver::handle_admitted(Channel* channel, std::span<const std::uint64_t> first_sequences) {
  for (const std::uint64_t first : first_sequences) {
    // Receipts without a batch have the sequence of the batch after them.
    const auto after = std::ranges::upper_bound(waiting_, first, {}, &Waiting::first_sequence);
    std::prev(after)->admitted = true;
  }
  send_receipts(channel);
}

bool Receiver::handle_unstored(const Channel* channel, std::uint64_t first_sequence,
                               const Refused& refused) {
  Waiting& batch =
      *std::prev(std::ranges::upper_bound(waiting_, first_sequence, {}, &Waiting::first_sequence));
  std::size_t told = 0;
  for (Receipt& receipt : batch.receipts) {
    if (receipt.index < refused.messages.first() ||
        receipt.index >= protocol::end_of(refused.messages))
      continue;
    refuse(receipt, {Reason::quota_exceeded, refused.reason});
    ++told;
  }
  return channel != nullptr && channel->encoder.v5() && told == refused.messages.count();
}

/// A message whose PUBREC has not been sent may not be in the store, so its repeat has to be taken.
void Receiver::save(stored::MqttSessionT& record) const {
  std::set<PacketId> settled = unreleased_;
  for (const Waiting& batch : waiting_) {
    for (const Receipt& receipt : batch.receipts) {
      if (receipt.index) settled.erase(receipt.packet.id);
    }
  }
  for (const PacketId id : settled) record.unreleased.push_back(static_cast<std::uint16_t>(id));
}

void Receiver::restore(const stored::MqttSessionT& record) {
  for (const std::uint16_t id : record.unreleased) unreleased_.insert(PacketId{id});
}

void Receiver::handle_attached(Channel& channel) {
  for (Waiting& batch : waiting_) batch.receipts.clear();
  unfinished_ = 0;
  send_receipts(&channel);
}

void Receiver::send_receipts(Channel* channel) {
  for (; !waiting_.empty() && waiting_.front().admitted; waiting_.pop_front()) {
    const Waiting& batch = waiting_.front();
    waiting_bytes_ -= batch.bytes;
    if (channel == nullptr || batch.receipts.empty()) continue;
    channel->send(connections_, [&](Bytes& out) {
      return std::ranges::all_of(batch.receipts, [&](const Receipt& receipt) {
        const Acknowledgement& packet = receipt.packet;
        const bool last = packet.type == PacketType::puback || is_failure(packet.reason);
        if (last && unfinished_ > 0) --unfinished_;
        return channel->encoder.acknowledge(out, packet, receipt.cause);
      });
    });
  }
  if (channel != nullptr) pace(*channel);
}

/// What its publishes wait for may be its own acknowledgements, which come in behind them.
void Receiver::pace(Channel& channel) {
  const bool room =
      waiting_bytes_ < (channel.owes_acknowledgements ? protocol::publish_window_total - 2 * MiB
                                                      : protocol::publish_window);
  channel.was_paused = channel.was_paused || !room;
  connections_.set_reading(channel.id, room);
}

}  // namespace plait::broker::mqtt
