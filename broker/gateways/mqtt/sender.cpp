#include "broker/gateways/mqtt/sender.hpp"

#include "broker/gateways/mqtt/content.hpp"
#include "broker/gateways/mqtt/notices.hpp"

namespace plait::broker::mqtt {
namespace {

constexpr std::size_t packet_ids = 65'535;

}  // namespace

void Sender::write(Channel& channel, Bytes& out, Instant now) {
  if (flushed()) session_.outbox.handle_drained(now);
  const std::size_t enough = out.size() + session_.outbox.write_size();
  for (bool going = true; going && out.size() < enough;) {
    if (sent_ < flights_.size()) {
      going = resend_next(channel, out, now);
    } else if (next_ready_ < ready_.size()) {
      going = send_next(channel, out, now);
    } else {
      // Consuming may make room for a gap that has to be told.
      consume(now);
      going = open_next(now);
    }
  }
  if (std::exchange(took_at_qos_0_, false)) session_.outbox.handle_progress(now);
  consume(now);
}

bool Sender::flushed() const {
  return sent_ == flights_.size() && next_ready_ == ready_.size() &&
         !session_.outbox.has_unwritten();
}

bool Sender::delivered() const {
  return flushed() &&
         std::ranges::find(flights_, Stage::pubrec, &Delivery::stage) == flights_.end();
}

bool Sender::awaits_row() const {
  if (next_ready_ == ready_.size() || !may_await_row_) return false;
  const Delivery& next = ready_[next_ready_];
  const auto* queued = std::get_if<QueuedDelivery>(&session_.outbox.at(next.serial));
  return queued != nullptr && queued->arrival.batch->durable() && next.wanted && next.qos != 1 &&
         next.group == GroupId::none && !unsaved_.has_row(session_.outbox.written_number());
}

bool Sender::resend_next(Channel& channel, Bytes& out, Instant now) {
  Delivery& flight = flights_[sent_];
  if (flight.stage == Stage::pubcomp) {
    channel.encoder.acknowledge(out, {PacketType::pubrel, id_at(sent_)});
  } else if (flight.stage != Stage::nothing) {
    if (counted_ >= channel.receive_maximum) return false;
    if (!put(channel, out, flight, id_at(sent_), true, now)) flight.stage = Stage::nothing;
  }
  flight.counted = flight.stage != Stage::nothing;
  counted_ += flight.counted ? 1 : 0;
  ++sent_;
  return true;
}

bool Sender::send_next(Channel& channel, Bytes& out, Instant now) {
  Delivery& delivery = ready_[next_ready_];
  if (delivery.wanted && delivery.qos > 0 &&
      (counted_ >= channel.receive_maximum || flights_.size() == packet_ids)) {
    return false;
  }
  if (awaits_row()) return false;
  ++next_ready_;
  if (ready_lasts_ || delivery.qos > 0) unsaved_.require();
  if (delivery.wanted && put(channel, out, delivery, id_at(flights_.size()), false, now) &&
      delivery.qos > 0) {
    delivery.stage = delivery.qos == 1 ? Stage::puback : Stage::pubrec;
    delivery.counted = true;
    flights_.push_back(std::move(delivery));
    ++counted_;
    ++sent_;
    return true;
  }
  if (delivery.wanted) settle(delivery, wire::Verdict::done, {}, now);
  if (flights_.empty()) {
    // A message at QoS 0 has been taken once the connection has room for it.
    took_at_qos_0_ = true;
  }
  return true;
}

bool Sender::put(Channel& channel, Bytes& out, Delivery& delivery, PacketId id, bool duplicate,
                 Instant now) {
  const Outbox::Item& item = session_.outbox.at(delivery.serial);
  const auto* queued = std::get_if<QueuedDelivery>(&item);
  if (queued == nullptr) return put_notice(channel, out, delivery, id, duplicate, notice_in(item));
  const qos::Arrival& arrival = queued->arrival;
  const protocol::MessageView message = arrival.batch->message(delivery.index);
  if (delivery.serial <= recheck_through_ &&
      !session_.rights->allows(Action::subscribe, message.topic)) {
    hand_back(delivery);
    return false;
  }
  const Duration age = now - arrival.born;
  if (!duplicate && now >= expiry_of(message, arrival.born)) {
    ++counters_.expired;
    return false;
  }

  Outgoing packet{message.topic, {}, message.payload, id, delivery.qos, delivery.retain, duplicate};
  Bytes properties;
  BrokerAliases::Choice alias;
  if (channel.encoder.v5()) {
    properties = delivery.identifiers;
    counters_.attributes_omitted += put_message_properties(properties, message, age);
    if (queued->tries > 0) {
      put_property(properties, {.id = PropertyId::user_property,
                                .text = std::to_string(queued->tries),
                                .name = "$tries"});
    }
    alias = channel.broker_aliases.choose(message.topic);
    if (alias.alias != 0) put_property(properties, {PropertyId::topic_alias, alias.alias});
    if (alias.known) packet.topic = {};
    packet.properties = properties;
  }
  if (!channel.encoder.publish(out, packet)) {
    settle(delivery, wire::Verdict::refused, "it is too large for its member", now);
    delivery.member = {};
    ++counters_.dropped_for_client;
    // The notice takes the message's place, and is acknowledged as that would have been.
    if (!duplicate) delivery.qos = std::min(delivery.qos, filters_.notices().value_or(0));
    return put_notice(channel, out, delivery, id, duplicate, describe_too_large(message.topic));
  }
  channel.broker_aliases.handle_sent(message.topic, alias);
  return true;
}

bool Sender::put_notice(const Channel& channel, Bytes& out, const Delivery& delivery, PacketId id,
                        bool duplicate, ByteView notice) const {
  return filters_.notices() && !notice.empty() &&
         channel.encoder.publish(out, {.topic = notices_topic,
                                       .payload = notice,
                                       .id = id,
                                       .qos = delivery.qos,
                                       .duplicate = duplicate});
}

void Sender::tell(const Channel& channel, Bytes& out, ByteView notice) const {
  put_notice(channel, out, {}, PacketId::none, false, notice);
}

std::string Sender::notice_in(const Outbox::Item& item) const {
  const auto describe_if_wanted = [&](const auto& notice) {
    const FilterTable::Entry* entry = filters_.find(notice.subscription);
    return entry != nullptr ? describe(entry->filter, notice) : std::string();
  };
  if (const auto* gap = std::get_if<wire::GapT>(&item)) return describe_if_wanted(*gap);
  const auto* budget = std::get_if<wire::BudgetNoticeT>(&item);
  return budget != nullptr ? describe_if_wanted(*budget) : std::string();
}

bool Sender::open_next(Instant now) {
  next_ready_ = 0;
  ready_.clear();
  const Outbox::Item* item = waits_for_suback() ? nullptr : session_.outbox.take(now);
  if (item == nullptr) {
    ready_.shrink_to_fit();
    return false;
  }
  ready_lasts_ = Outbox::lasts(*item);
  const auto* queued = std::get_if<QueuedDelivery>(item);
  may_await_row_ = ready_lasts_ && queued != nullptr && queued->arrival.batch->durable();
  if (queued != nullptr) {
    open(*queued);
  } else {
    ready_.push_back({.serial = session_.outbox.written(),
                      .index = 0,
                      .qos = filters_.notices().value_or(0),
                      .wanted = true});
  }
  return true;
}

void Sender::open(const QueuedDelivery& queued) {
  const qos::Arrival& arrival = queued.arrival;
  ready_.reserve(arrival.wanted.size());
  arrival.wanted.for_each([&](std::size_t index) {
    Delivery& delivery = ready_.emplace_back();
    delivery.serial = session_.outbox.written();
    delivery.index = static_cast<std::uint16_t>(index);
  });
  for (const wire::Target& target : queued.targets) {
    const FilterTable::Entry* entry = filters_.find(target.subscription());
    if (entry == nullptr) continue;
    // A message may leave the queue before any save has it, as one at QoS 0 does. Then only the
    // subscription's position shows that it went.
    if (ready_lasts_ && arrival.batch->durable()) unsaved_.require(target.subscription());
    const auto first = std::ranges::lower_bound(ready_, target.run().first(), {}, &Delivery::index);
    for (Delivery& delivery : std::span(first, target.run().count())) {
      const SubscriptionOptions& options = entry->options;
      delivery.wanted = true;
      delivery.retain = delivery.retain || queued.retained;
      if (options.qos > 0 || options.retain_as_published) {
        const protocol::MessageView message = arrival.batch->message(delivery.index);
        delivery.qos =
            std::max(delivery.qos, std::min(options.qos, static_cast<std::uint8_t>(message.qos)));
        delivery.retain = delivery.retain || (options.retain_as_published && message.retain);
      }
      delivery.group = entry->group;
      if (queued.tries > 0) {
        delivery.member = target.subscription();
        // Against 3.8.4: a job that was published at QoS 0 would have no acknowledgement.
        delivery.qos = options.qos;
      }
      if (entry->identifier != 0) {
        put_property(delivery.identifiers, {PropertyId::subscription_id, entry->identifier});
      }
    }
  }
}

/// MQTT lets messages come before their SUBACK, but some clients only listen from then on. So they
/// wait, unless that would hold up publishers or a subscription which is already running.
bool Sender::waits_for_suback() {
  const Outbox& outbox = session_.outbox;
  if (!filters_.owes_suback() || outbox.backlog().half_full()) return false;
  const auto running = [&](const wire::Target& target) {
    const FilterTable::Entry* entry = filters_.find(target.subscription());
    return entry != nullptr && entry->confirmed;
  };
  for (held_before_ = std::max(held_before_, outbox.written() + 1); held_before_ <= outbox.added();
       ++held_before_) {
    const auto* queued = std::get_if<QueuedDelivery>(&outbox.at(held_before_));
    if (queued != nullptr && std::ranges::any_of(queued->targets, running)) return false;
  }
  return true;
}

void Sender::handle_acknowledgement(const Channel& channel, Acknowledgement packet, Instant now) {
  const std::size_t position =
      (static_cast<std::size_t>(packet.id) + packet_ids - static_cast<std::size_t>(id_at(0))) %
      packet_ids;
  const Stage stage = position < flights_.size() ? flights_[position].stage : Stage::nothing;
  const bool receipt = packet.type == PacketType::pubrec;
  if (stage != Stage::nothing && (stage == Stage::puback) != (packet.type == PacketType::puback)) {
    throw Violation(Reason::protocol_error, "an acknowledgement does not fit its message's QoS");
  }
  if (stage == Stage::pubrec && !receipt) {
    throw Violation(Reason::protocol_error, "a PUBCOMP came before its PUBREL");
  }

  if (receipt && !is_failure(packet.reason)) {
    const bool known = stage != Stage::nothing;
    // After the PUBREL the client would take the message for a new one, if it came again.
    if (known && std::exchange(flights_[position].stage, Stage::pubcomp) == Stage::pubrec)
      unsaved_.require();
    // A flight that is still to be sent again gets its PUBREL then.
    if (known && position >= sent_) return;
    channel.send(connections_, [&](Bytes& out) {
      return channel.encoder.acknowledge(
          out,
          {PacketType::pubrel, packet.id, known ? Reason::success : Reason::packet_id_not_found});
    });
  } else if (stage != Stage::nothing) {
    if (is_failure(packet.reason) && packet.type != PacketType::pubcomp) {
      settle(flights_[position], wire::Verdict::refused,
             fmt::format("it was refused with the MQTT reason {:#x}",
                         static_cast<unsigned>(packet.reason)),
             now);
    } else {
      settle(flights_[position], wire::Verdict::done, {}, now);
    }
    finish(flights_[position]);
    session_.outbox.handle_progress(now);
    unsaved_.suggest();
    consume(now);
    if (!flushed()) connections_.wake(channel.id);
  }
}

void Sender::finish(Delivery& flight) {
  flight.stage = Stage::nothing;
  if (std::exchange(flight.counted, false)) --counted_;
}

void Sender::consume(Instant now) {
  for (; !flights_.empty() && flights_.front().stage == Stage::nothing; flights_.pop_front()) {
    ++flights_before_;
    if (sent_ > 0) --sent_;
  }
  Outbox& outbox = session_.outbox;
  const std::uint64_t written = outbox.written() - (next_ready_ < ready_.size() ? 1 : 0);
  outbox.consume(flights_.empty() ? written : flights_.front().serial - 1, now);
}

void Sender::handle_attached() {
  for (Delivery& flight : flights_) flight.counted = false;
  counted_ = 0;
  sent_ = 0;
}

/// A client that has seen a job at QoS 2 may hold its packet identifier until that is released.
void Sender::handle_detached() {
  for (Delivery& flight : flights_) {
    if (std::exchange(flight.member, {}) == SubscriptionId::none) continue;
    flight.stage =
        flight.qos == 2 && flight.stage != Stage::nothing ? Stage::pubcomp : Stage::nothing;
  }
  for (Delivery& delivery : std::span(ready_).subspan(next_ready_)) {
    if (delivery.member != SubscriptionId::none) delivery.wanted = false;
  }
}

void Sender::save(stored::SessionT& record) const {
  const Outbox& outbox = session_.outbox;
  const auto stored_form = [&](const Delivery& each) {
    return stored::DeliveryT{.item = outbox.slots()[each.serial - outbox.consumed() - 1].number,
                             .index = each.index,
                             .qos = each.qos,
                             .retain = each.retain,
                             .wanted = each.wanted,
                             .stage = each.stage,
                             .group = each.group,
                             .identifiers = each.identifiers};
  };
  std::ranges::transform(flights_, std::back_inserter(record.flights), stored_form);
  std::ranges::transform(std::span(ready_).subspan(next_ready_), std::back_inserter(record.unsent),
                         stored_form);
  record.flights_before = flights_before_;
  record.written = outbox.written_number();
}

void Sender::restore(const stored::SessionT& record, std::vector<Outbox::Slot> slots, Instant now) {
  // A flight whose item had no row still has its packet identifier, and keeps an empty place.
  const auto find = [&](std::uint64_t number) {
    return std::ranges::lower_bound(slots, number, {}, &Outbox::Slot::number);
  };
  std::set<std::uint64_t> missing;
  for (const stored::DeliveryT& flight : record.flights) {
    const auto slot = find(flight.item);
    if (flight.item > record.written) throw protocol::WireError("a stored session is malformed");
    if (slot != slots.end() && slot->number == flight.item) continue;
    slots.insert(slot, {wire::GapT{}, flight.item});
    missing.insert(flight.item);
  }
  const auto live_form = [&](const stored::DeliveryT& each) {
    const auto serial = static_cast<std::uint64_t>(find(each.item) - slots.begin() + 1);
    return Delivery{serial,     each.index, each.qos,   each.retain,     each.wanted,
                    each.stage, false,      each.group, each.identifiers};
  };
  for (const stored::DeliveryT& each : record.flights) {
    Delivery& flight = flights_.emplace_back(live_form(each));
    if (!missing.contains(each.item)) continue;
    // The client may hold the identifier until it is released.
    flight.stage = each.qos == 2 && each.stage != Stage::nothing ? Stage::pubcomp : Stage::nothing;
    flight.group = GroupId::none;
  }
  for (const stored::DeliveryT& each : record.unsent) {
    const auto slot = find(each.item);
    if (slot != slots.end() && slot->number == each.item && !missing.contains(each.item))
      ready_.push_back(live_form(each));
  }
  flights_before_ = record.flights_before;
  session_.outbox.restore(std::move(slots), record.written, now);
}

void Sender::handle_rights_changed() {
  recheck_through_ = session_.outbox.written();
  held_before_ = 0;
}

void Sender::handle_left(GroupId group) {
  for (Delivery& delivery : std::span(ready_).subspan(next_ready_)) {
    if (delivery.group == group && std::exchange(delivery.wanted, false)) hand_back(delivery);
  }
}

void Sender::handle_relieved(GroupId group) {
  for (Delivery& flight : flights_) {
    if (flight.group != group || flight.stage != Stage::puback) continue;
    hand_back(flight);
    finish(flight);
  }
  handle_left(group);
  unsaved_.require();
}

void Sender::handle_end() {
  for (const Delivery& flight : flights_) {
    if (flight.stage == Stage::puback) hand_back(flight);
  }
  for (const Delivery& delivery : std::span(ready_).subspan(next_ready_)) {
    if (delivery.wanted) hand_back(delivery);
  }
}

/// A message at QoS 2 that the client may have seen must reach no other member.
void Sender::hand_back(const Delivery& delivery) {
  if (delivery.member != SubscriptionId::none)
    return settle(delivery, wire::Verdict::returned, {}, {});
  if (delivery.group == GroupId::none || delivery.stage == Stage::pubrec) return;
  qos::Arrival arrival = arrival_of(delivery);
  arrival.wanted = protocol::Selection(protocol::run_of(delivery.index));
  intake_.hand_back(std::move(arrival), delivery.group);
}

void Sender::settle(const Delivery& delivery, wire::Verdict verdict, std::string reason,
                    Instant now) {
  if (delivery.member == SubscriptionId::none) return;
  const wire::JobRun job =
      queues::jobs_at(arrival_of(delivery).batch->place(), protocol::run_of(delivery.index));
  members_.handle_settle(session_,
                         {.subscription = delivery.member,
                          .verdict = verdict,
                          .jobs = {job},
                          .reason = std::move(reason)},
                         now);
}

const qos::Arrival& Sender::arrival_of(const Delivery& delivery) const {
  return std::get<QueuedDelivery>(session_.outbox.at(delivery.serial)).arrival;
}

PacketId Sender::id_at(std::size_t position) const {
  return static_cast<PacketId>((flights_before_ + position) % packet_ids + 1);
}

}  // namespace plait::broker::mqtt
