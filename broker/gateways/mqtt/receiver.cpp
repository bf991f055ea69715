#include "broker/gateways/mqtt/receiver.hpp"

namespace plait::broker::mqtt {

void Receiver::handle_publish(Channel& channel, const Publish& publish, BatchBuilder& builder) {
  if (builder.count() == 0 && !intake_.has_room(session_)) {
    ++counters_.clients_cut_off;
    throw Violation(Reason::server_busy, "too many messages already wait here");
  }
  const std::string_view topic = channel.client_aliases.resolve(publish);
  // The client will repeat it on its next connection.
  if (channel.closing && publish.qos > 0) return;
  // Every refusal so far has ended an earlier connection.
  if (session_.blocked && !channel.closing && waiting_.empty()) session_.blocked->clear();

  const std::uint64_t digest = goes_alone(publish) ? protocol::stable_hash(topic) +
                                                         3 * protocol::stable_hash(publish.payload)
                                                   : 0;
  auto known = publish.qos == 2 ? unreleased_.find(publish.id) : unreleased_.end();
  // A store that was rolled back has identifiers which the client has long since released.
  if (known != unreleased_.end() && known->second.restored &&
      (known->second.digest != 0 && digest != 0 ? known->second.digest != digest
                                                : !publish.duplicate)) {
    unreleased_.erase(std::exchange(known, unreleased_.end()));
  }
  const bool repeat = known != unreleased_.end();
  const bool maybe_published =
      repeat && std::exchange(known->second.restored, false) && !known->second.taken;
  if (repeat) known->second.repeated = true;
  if (publish.qos > 0 && !repeat && ++unfinished_ > max_unfinished && channel.encoder.v5()) {
    throw Violation(Reason::receive_maximum_exceeded,
                    fmt::format("it has more than {} messages unacknowledged", max_unfinished));
  }

  const auto index = static_cast<std::uint16_t>(builder.count());
  const bool gathered = !repeat || maybe_published;
  std::optional<Refusal> refusal;
  if (was_refused(channel, publish) && gathered) {
    refusal = {Reason::quota_exceeded, "it was refused when it first came"};
  } else if (gathered) {
    refusal = builder.add(topic, publish);
  }
  if (refusal) {
    ++counters_.publishes_refused;
    if (!untold_ && (!channel.encoder.v5() || publish.qos == 0))
      untold_ = std::make_unique<Refusal>(*refusal);
  }
  if (publish.qos == 0) return;
  Receipt& receipt = receipts_.emplace_back(
      Receipt{{publish.qos == 1 ? PacketType::puback : PacketType::pubrec, publish.id}});
  if (refusal) return refuse(receipt, *refusal);
  if (!gathered) return;
  receipt.index = index;
  if (maybe_published && goes_alone(publish)) {
    former_ = known->second;
  } else if (publish.qos == 2) {
    unreleased_[publish.id] = {session_.publisher, next_sequence_ + index, digest};
    writes_ahead_ = goes_alone(publish);
    unsaved_.require();
  }
}

bool Receiver::was_refused(const Channel& channel, const Publish& publish) {
  if (past_refusals_.empty() || publish.qos == 0 || !channel.encoder.v5()) return false;
  unsaved_.suggest();
  return past_refusals_.is_repeated_by(publish);
}

void Receiver::flush(Channel& channel, BatchBuilder& builder, Now now) {
  if (builder.count() == 0 && receipts_.empty()) return;
  const std::size_t bytes =
      sizeof(Waiting) + builder.records().size() + receipts_.size() * sizeof(Receipt);
  const auto count = static_cast<std::uint16_t>(builder.count());
  Waiting& batch =
      waiting_.emplace_back(Waiting{next_sequence_, bytes, std::exchange(receipts_, {}), count,
                                    count == 0, std::exchange(former_, {})});
  waiting_bytes_ += bytes;
  if (!batch.former) next_sequence_ += count;
  if (std::exchange(writes_ahead_, false)) batch.saved_at = unsaved_.point();
  if (held_ > 0 || !unsaved_.reached(batch.saved_at)) {
    batch.records = builder.records();
    ++held_;
  } else {
    submit(&channel, batch, builder.records(), now);
  }
  builder.clear();
  send_receipts(&channel);
}

void Receiver::advance(Channel* channel, Now now) {
  if (held_ == 0) return;
  for (; held_ > 0 && intake_.has_room(session_); --held_) {
    Waiting& batch = waiting_[waiting_.size() - held_];
    if (!unsaved_.reached(batch.saved_at)) break;
    submit(channel, batch, std::exchange(batch.records, {}), now);
  }
  send_receipts(channel);
}

void Receiver::submit(const Channel* channel, Waiting& batch, ByteView records, Now now) {
  if (batch.count == 0) return;
  std::vector<Refused> refusals;
  if (const std::optional<Exchange>& former = batch.former) {
    former_publishers_.insert(former->publisher);
    refusals = intake_.handle_repeat(session_, former->publisher, former->sequence, records, now);
  } else {
    refusals = intake_.handle_publish(
        session_, {.first_sequence = batch.first_sequence, .count = batch.count}, records, now);
  }
  for (const Refused& refused : refusals) refuse(channel, batch, refused);
}

Receiver::Waiting& Receiver::find(std::uint64_t first_sequence) {
  if (first_sequence < first_own_sequence_) {
    return *std::ranges::find_if(waiting_, [&](const Waiting& batch) {
      return batch.former && batch.former->sequence == first_sequence && !batch.admitted;
    });
  }
  // Batches that take no sequence have that of the batch after them.
  return *std::prev(
      std::ranges::upper_bound(waiting_, first_sequence, {}, &Waiting::first_sequence));
}

void Receiver::refuse(const Channel* channel, Waiting& batch, const Refused& refused) {
  const bool denied = refused.cause == wire::RefusalCause::not_authorized;
  const Refusal refusal{denied ? Reason::not_authorized : Reason::quota_exceeded, refused.reason};
  std::size_t told = 0;
  for (Receipt& receipt : batch.receipts) {
    if (receipt.index < refused.messages.first() ||
        receipt.index >= protocol::end_of(refused.messages))
      continue;
    refuse(receipt, refusal);
    if (!denied && !session_.blocked) {
      past_refusals_.note(receipt.packet.id);
      unsaved_.hasten();
    }
    ++told;
  }
  if (channel != nullptr && !untold_ && (told < refused.messages.count() || !channel->encoder.v5()))
    untold_ = std::make_unique<Refusal>(refusal);
}

void Receiver::refuse(Receipt& receipt, const Refusal& refusal) {
  receipt.packet.reason = refusal.reason;
  receipt.cause = refusal.cause;
  if (receipt.packet.type != PacketType::pubrec) return;
  const auto found = unreleased_.find(receipt.packet.id);
  if (found == unreleased_.end()) return;
  const bool repeated = found->second.repeated;
  if (found->second.sequence < first_own_sequence_) {
    // The earlier incarnation may have stored it, so the next repeat needs the same identity.
    found->second.restored = true;
  } else {
    unreleased_.erase(found);
    unsaved_.require();
  }
  if (!repeated) return;
  // The repeats that have come meanwhile stand for this message.
  for (Waiting& batch : waiting_) {
    for (Receipt& repeat : batch.receipts) {
      if (repeat.index || repeat.packet.type != PacketType::pubrec ||
          repeat.packet.id != receipt.packet.id)
        continue;
      repeat.packet.reason = refusal.reason;
      repeat.cause = refusal.cause;
    }
  }
}

void Receiver::handle_release(const Channel& channel, PacketId id) {
  const bool known = unreleased_.erase(id) > 0;
  if (known && unfinished_ > 0) --unfinished_;
  if (known) unsaved_.require();
  channel.send(connections_, [&](Bytes& out) {
    return channel.encoder.acknowledge(
        out, {PacketType::pubcomp, id, known ? Reason::success : Reason::packet_id_not_found});
  });
}

void Receiver::handle_admitted(Channel* channel, std::span<const std::uint64_t> first_sequences) {
  for (const std::uint64_t first : first_sequences) {
    Waiting& batch = find(first);
    batch.admitted = true;
    // A QoS 2 message counts as taken from now, though its PUBREC may wait for earlier ones.
    // Otherwise a crash would have it published again, behind later messages.
    for (const Receipt& receipt : batch.receipts) {
      const Acknowledgement& packet = receipt.packet;
      if (packet.type != PacketType::pubrec || !receipt.index || is_failure(packet.reason))
        continue;
      if (const auto found = unreleased_.find(packet.id); found != unreleased_.end())
        found->second.taken = true;
      unsaved_.require();
    }
  }
  send_receipts(channel);
}

void Receiver::handle_unstored(Channel* channel, std::uint64_t first_sequence,
                               const Refused& refused) {
  refuse(channel, find(first_sequence), refused);
  if (channel != nullptr && !channel->encoder.v5() && !channel->closing)
    channel->closing = refused.reason;
}

void Receiver::save(stored::SessionT& record) const {
  record.refused = past_refusals_.ids();
  for (const auto& [id, exchange] : unreleased_) {
    record.unreleased.push_back({.packet = static_cast<std::uint16_t>(id),
                                 .taken = exchange.taken,
                                 .publisher = exchange.publisher,
                                 .sequence = exchange.sequence,
                                 .digest = exchange.digest});
  }
}

void Receiver::restore(const stored::SessionT& record) {
  for (const std::uint16_t id : record.refused) past_refusals_.note(PacketId{id});
  for (const stored::ExchangeT& each : record.unreleased) {
    unreleased_[PacketId{each.packet}] = {each.publisher, each.sequence, each.digest, each.taken,
                                          true};
    if (!each.taken) next_sequence_ = std::max(next_sequence_, each.sequence + 1);
  }
  first_own_sequence_ = next_sequence_;
  intake_.publishers().adopt(session_, next_sequence_, {});
}

void Receiver::handle_attached(Channel& channel) {
  if (channel.encoder.v5()) {
    session_.blocked.reset();
  } else if (!session_.blocked) {
    session_.blocked.emplace();
  }
  pace(channel);
}

void Receiver::handle_detached() {
  for (Waiting& batch : waiting_) {
    for (Receipt& receipt : batch.receipts) receipt.stale = true;
  }
  unfinished_ = 0;
  untold_.reset();
}

void Receiver::handle_end(Now now) {
  for (Waiting& batch : waiting_) batch.saved_at = qos::SavePoint::none;
  advance(nullptr, now);
  for (const PublisherId former : former_publishers_)
    intake_.publishers().handle_departure(former, false);
}

bool Receiver::owes_receipts() const {
  return std::ranges::any_of(waiting_, [](const Waiting& batch) {
    return !batch.receipts.empty() && !batch.receipts.back().stale;
  });
}

void Receiver::send_receipts(Channel* channel) {
  for (; waiting_.size() > held_ && waiting_.front().admitted; waiting_.pop_front()) {
    const Waiting& batch = waiting_.front();
    waiting_bytes_ -= batch.bytes;
    for (const Receipt& receipt : batch.receipts) {
      const Acknowledgement& packet = receipt.packet;
      if (receipt.index && !is_failure(packet.reason)) past_refusals_.forget(packet.id);
      if (channel != nullptr && !receipt.stale) send_receipt(*channel, receipt);
    }
  }
  if (channel != nullptr) pace(*channel);
}

void Receiver::send_receipt(Channel& channel, const Receipt& receipt) {
  const Acknowledgement& packet = receipt.packet;
  const bool refused = is_failure(packet.reason);
  if ((refused || packet.type == PacketType::puback) && unfinished_ > 0) --unfinished_;
  if (refused && !channel.encoder.v5()) {
    // Version 3.1.1 can refuse a message only by not acknowledging it. Its neighbours on other
    // topics are acknowledged first, so that a lasting session does not repeat those.
    if (!channel.closing) channel.closing = receipt.cause;
    return;
  }
  channel.send(connections_,
               [&](Bytes& out) { return channel.encoder.acknowledge(out, packet, receipt.cause); });
}

/// A client that owes acknowledgements is read further: its publishes may be waiting for those,
/// which come in behind them.
void Receiver::pace(Channel& channel) {
  const bool room =
      waiting_bytes_ < (channel.owes_acknowledgements ? protocol::publish_window_total - 2 * MiB
                                                      : protocol::publish_window) &&
      (channel.owes_acknowledgements || !intake_.should_pause(session_));
  channel.was_paused = channel.was_paused || !room;
  connections_.set_reading(channel.id, room);
}

}  // namespace plait::broker::mqtt
