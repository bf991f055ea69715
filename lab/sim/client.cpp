#include "lab/sim/client.hpp"

namespace plait::lab::sim {

std::vector<std::string> Inbox::payloads() const {
  std::vector<std::string> all;
  all.reserve(messages.size());
  for (const Message& message : messages) all.emplace_back(message.payload());
  return all;
}

Client::Client(Network& network, const std::string& name, std::vector<protocol::Address> brokers)
    : Host(network, name), session_(name, network.random().next()), brokers_(std::move(brokers)) {
  boot();
}

void Client::publish(const std::string& topic, Bytes payload, Bytes attributes,
                     OnAcknowledged on_acknowledged) {
  outbox_[topic].push_back({std::move(payload), std::move(attributes), std::move(on_acknowledged)});
  ++waiting_;
  wake();
}

void Client::retain(const std::string& topic, Bytes payload, Bytes properties,
                    OnAcknowledged on_acknowledged) {
  publish(topic, std::move(payload), {}, std::move(on_acknowledged));
  outbox_[topic].back().properties = std::move(properties);
  outbox_[topic].back().retain = true;
}

void Client::publish(const protocol::MessageView& message, client::ResultHandler on_result) {
  const std::string topic(message.topic);
  publish(topic, Bytes(message.payload), Bytes(message.attributes));
  Outgoing& added = outbox_[topic].back();
  added.properties = message.properties;
  added.retain = message.retain;
  added.watch.on_result = std::move(on_result);
}

Inbox& Client::subscribe(std::string pattern, std::string filter, Duration budget) {
  return subscribe(client::SubscriptionSpec{std::move(pattern), std::move(filter), budget});
}

Inbox& Client::subscribe(client::SubscriptionSpec spec) {
  const SubscriptionId id = session_.subscribe(std::move(spec));
  wake();
  return inboxes_[id] = {.id = id};
}

void Client::request(std::string command, std::vector<std::string> arguments) {
  session_.request(std::move(command), std::move(arguments));
  wake();
}

void Client::unsubscribe(const Inbox& inbox) {
  session_.unsubscribe(inbox.id);
  wake();
}

void Client::set_pace(std::optional<std::size_t> pace) {
  pace_ = pace;
  busy_until_ = {};
  wake();
}

void Client::move_on() {
  welcomed_ = false;
  close(connection_, {});
  on_closed(connection_, "the client moves on");
  wake();
}

void Client::on_connected(ConnectionId connection) {
  if (connection == spare_) {
    spare_open_ = true;
    spare_incarnation_ = remote_incarnation(connection);
    return;
  }
  dial_at_ = never;
  answering_ = remote_incarnation(connection);
  session_.handle_connected(now().steady);
}

void Client::on_bytes(ConnectionId connection, ByteView bytes) {
  if (connection == connection_) {
    session_.handle_bytes(bytes, now().steady);
  } else if (client::Scout* scout = session_.scout(); scout != nullptr && connection == spare_) {
    scout->handle_bytes(bytes);
  }
  // The connections may have changed places.
  while (const auto event = session_.poll_event()) handle(*event);
}

void Client::on_closed(ConnectionId connection, std::string_view reason) {
  if (connection != connection_) {
    if (client::Scout* scout = session_.scout()) scout->handle_closed(reason);
    return;
  }
  session_.handle_closed(reason);
  hang_up();
}

void Client::advance() {
  session_.advance(now().steady);
  while (const auto event = session_.poll_event()) handle(*event);
  if (now().steady >= dial_at_) redial();
  consume();
  offer();
  if (session_.has_output()) mark_writable(connection_);
  if (spare_open_ && session_.scout() != nullptr) mark_writable(spare_);
}

void Client::poll_output(ConnectionId connection, Bytes& out) {
  if (connection == connection_) return session_.poll_output(out, now().steady);
  if (client::Scout* scout = session_.scout()) scout->poll_output(out);
}

Instant Client::next_deadline() const {
  const bool consuming = !unconsumed_.empty() && pace_ != 0;
  return std::min({session_.next_deadline(), dial_at_, consuming ? busy_until_ : never});
}

void Client::handle(const client::Event& event) {
  if (const auto* connected = std::get_if<client::Connected>(&event)) {
    welcomed_ = true;
    if (connected->handed_over) adopt_scout();
    visited_.push_back(answering_);
    network().log(name(), (connected->resumed ? "resumed at " : "began at ") + connected->broker);
  }
  if (on_event) on_event(event);
  if (const auto* over = std::get_if<client::Disconnected>(&event)) {
    network().log(name(), "disconnected: " + over->reason);
    disconnections_.push_back(over->reason);
    hang_up();
    if (over->falls_back) choice_ = last_choice_;
  } else if (const auto* invited = std::get_if<client::Invited>(&event)) {
    spare_address_ = invited->address;
    spare_open_ = false;
    spare_ = dial_next(spare_address_);
  } else if (std::holds_alternative<client::Stayed>(event)) {
    close(std::exchange(spare_, ConnectionId::none), {});
  } else if (const auto* confirmed = std::get_if<client::Confirmed>(&event)) {
    inboxes_.at(confirmed->subscription).confirmation = *confirmed;
  } else if (const auto* changed = std::get_if<client::BudgetChanged>(&event)) {
    inboxes_.at(changed->subscription).notices.push_back(changed->notice);
  } else if (const auto* noticed = std::get_if<client::FieldsNoticed>(&event)) {
    inboxes_.at(noticed->subscription).field_notices.push_back(noticed->notice);
  } else if (const auto* resulted = std::get_if<client::Resulted>(&event)) {
    for (const client::ResultCall& call : resulted->calls) call.handler(call.result);
  } else if (const auto* missed = std::get_if<client::Missed>(&event)) {
    network().log(name(), to_string(missed->gap));
    inboxes_.at(missed->subscription).gaps.push_back(missed->gap);
  } else if (const auto* delivered = std::get_if<client::Delivered>(&event)) {
    Inbox& inbox = inboxes_.at(delivered->subscription);
    for (client::MessageCursor cursor = delivered->messages(); !cursor.done();) {
      inbox.on_message ? inbox.on_message(cursor.next()) : inbox.messages.push_back(cursor.next());
    }
    unconsumed_.emplace_back(delivered->receipt,
                             delivered->delivery->batch.size_of(delivered->wanted));
  }
}

ConnectionId Client::dial_next(const protocol::Address& address) {
  const ConnectionId connection{++dials_};
  dial(connection, address);
  return connection;
}

void Client::adopt_scout() {
  close(std::exchange(connection_, std::exchange(spare_, ConnectionId::none)), {});
  answering_ = spare_incarnation_;
  last_choice_ = choice_;
  choice_ =
      static_cast<std::size_t>(std::ranges::find(brokers_, spare_address_) - brokers_.begin());
  if (choice_ == brokers_.size()) brokers_.push_back(spare_address_);
}

void Client::hang_up() {
  close(connection_, {});
  dial_at_ = now().steady + 50ms;
}

void Client::redial() {
  constexpr Duration dial_timeout = 2500ms;
  close(connection_, {});
  if (!std::exchange(welcomed_, false)) choice_ = (choice_ + 1) % brokers_.size();
  connection_ = dial_next(brokers_[choice_]);
  dial_at_ = now().steady + dial_timeout;
}

void Client::consume() {
  while (!unconsumed_.empty() && pace_ != 0 && busy_until_ <= now().steady) {
    const auto [receipt, size] = unconsumed_.front();
    unconsumed_.pop_front();
    session_.consume(receipt);
    if (pace_) busy_until_ = now().steady + protocol::Bandwidth{8 * *pace_}.time_for(size);
  }
}

void Client::offer() {
  while (!flushes_.empty() && session_.flushed(flushes_.front().mark)) {
    const Flush& done = flushes_.front();
    for (const auto& callback : done.callbacks) {
      callback(std::span(visited_).subspan(done.first_visit));
    }
    flushes_.pop_front();
  }
  Flush flush{.first_visit = visited_.size() - (connected() ? 1 : 0)};
  for (auto& [topic, queue] : outbox_) {
    for (; !queue.empty(); queue.pop_front(), --waiting_) {
      Outgoing& next = queue.front();
      const protocol::MessageView message{
          topic,      next.attributes, next.payload, next.properties, protocol::Qos::exactly_once,
          next.retain};
      if (!session_.try_publish(message, next.watch.on_result ? &next.watch : nullptr)) break;
      if (next.on_acknowledged) flush.callbacks.push_back(std::move(next.on_acknowledged));
    }
  }
  std::erase_if(outbox_, [](const auto& entry) { return entry.second.empty(); });
  if (flush.callbacks.empty()) return;
  flush.mark = session_.flush_mark();
  flushes_.push_back(std::move(flush));
}

}  // namespace plait::lab::sim
