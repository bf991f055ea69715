// What the clients of a `chaos --kept` run do.
#include "kept_clients.hpp"

#include <fmt/format.h>

namespace plait::chaos {
namespace {

/// Each client may retain messages on "r/kept/NAME" and "d/kept/NAME".
constexpr std::array kept_patterns{"r/#", "d/#", "+/#", "+/a", "r/b", "d/b"};

}  // namespace

void KeptClients::populate() {
  protocol::Random& random = world_.random;
  auto& brokers = world_.sim.brokers();
  for (std::size_t count = 2 + random.below(4); count > 0; --count)
    add_device(world_.pick(brokers), count == 1 || random.chance(0.7));
  add_application(world_.pick(brokers));
  for (std::size_t count = random.below(3); count > 0; --count)
    add_subscriber(world_.pick(brokers), {.pattern = world_.pick(kept_patterns)});
  if (random.chance(0.5)) {
    add_subscriber(*world_.pick(world_.stores),
                   {.pattern = "d/#", .from = random.chance(0.5) ? "earliest" : "", .name = "n"});
  }
}

void KeptClients::add_publishers(Broker& broker) {
  add_device(broker, false);
  add_application(broker);
}

KeptClients::Device& KeptClients::add_device(Broker& broker, bool subscribes) {
  static constexpr std::array levels{0U, 1U, 1U, 1U, 2U, 2U, 2U, 2U};
  protocol::Random& random = world_.random;
  const MqttOptions options{.v5 = random.chance(0.6),
                            .keep_alive = 4s,
                            .receive_maximum = random.chance(0.3) ? 2U : 100U,
                            .window = random.chance(0.3) ? 1U : 20U,
                            .notices = std::nullopt};
  MqttClient& client = world_.sim.add_mqtt_client(broker, options);
  world_.sim.shape(client, broker, {.delay = random.between(100us, 10ms)});
  Device& device = devices_.emplace_back(
      Device{&client, &broker, {.name = client.name(), .broker = broker.name(), .mqtt = true}});
  if (subscribes) {
    device.reader.qos = world_.pick(levels);
    device.notices = &client.subscribe("$plait/notices", random.chance(0.7) ? 1 : 2);
    device.subscription = &client.subscribe(world_.pick(kept_patterns), device.reader.qos);
    device.reader.name +=
        fmt::format(" ({}, QoS {})", device.subscription->filter, device.reader.qos);
  }
  world_.sim.log(device.reader.name,
                 fmt::format("speaks MQTT {} to {}", options.v5 ? "5" : "3.1.1", broker.name()));
  return device;
}

KeptClients::Application& KeptClients::add_application(Broker& broker) {
  Application& application = applications_.emplace_back();
  connect(application, broker);
  return application;
}

void KeptClients::connect(Application& application, Broker& broker) {
  if (application.client != nullptr) application.client->on_event = nullptr;
  application.broker = &broker;
  application.client = &world_.sim.add_client(broker);
  application.client->on_event = [this, &application](const client::Event& event) {
    observe(application, event);
  };
  world_.sim.shape(*application.client, broker, {.delay = world_.random.between(100us, 10ms)});
}

void KeptClients::add_subscriber(Broker& broker, client::SubscriptionSpec spec) {
  Application& application = add_application(broker);
  application.reader = &world_.records.readers.emplace_back(kept::Reader{
      .name =
          fmt::format("{} ({}{}{})", application.client->name(), spec.pattern,
                      spec.from.empty() ? "" : ", earliest", spec.name.empty() ? "" : ", named"),
      .broker = broker.name(),
      .from_earliest = !spec.from.empty()});
  // As the SDK has it.
  spec.retained = spec.from.empty() && spec.name.empty();
  application.spec = std::move(spec);
  subscribe(application);
}

void KeptClients::subscribe(Application& application) {
  world_.sim.log(application.reader->name, "subscribes at " + application.broker->name());
  application.confirmed = false;
  application.position = {};
  application.resumed = world_.sim.now();
  application.first_arrival = application.reader->arrivals.size();
  application.inbox = &application.client->subscribe(application.spec);
  application.inbox->on_message = [this, &application](const Message& message) {
    observe(application, message);
  };
}

void KeptClients::add_late_subscriber() {
  constexpr std::size_t most = 3;
  if (++late_subscribers_ > most) return;
  Broker& broker = world_.pick(world_.sim.brokers());
  if (!world_.fragile.contains(&broker) && world_.random.chance(0.6)) {
    add_device(broker, true);
  } else if (world_.random.chance(0.5)) {
    add_subscriber(broker, {.pattern = world_.pick(kept_patterns)});
  } else {
    add_subscriber(broker, {.pattern = "d/#", .from = "earliest"});
  }
}

/// Saves its place, or stops and later takes up the name again.
void KeptClients::tend_name(Application& application) {
  if (application.inbox == nullptr || !application.confirmed || application.saving) return;
  if (world_.random.chance(0.8)) {
    const std::string position = application.position.text();
    world_.sim.log(application.reader->name, "saves " + position);
    application.saving = {application.first_arrival, application.reader->arrivals.size()};
    application.client->request("name acknowledge",
                                {"name", application.spec.name, "position", position});
    return;
  }
  world_.sim.log(application.reader->name, "stops");
  application.client->unsubscribe(*std::exchange(application.inbox, nullptr));
  world_.sim.after(world_.random.between(0s, 3s), [this, &application] {
    // At a broker that has yet to hear of the name, only `from` keeps it from missing messages.
    const auto shares_names = [&](const Broker& broker) {
      return !world_.records.hubs.contains(broker.name());
    };
    if (application.reader->from_earliest) {
      Broker& next = world_.pick(world_.sim.brokers());
      if (shares_names(next) && shares_names(*application.broker)) connect(application, next);
    }
    subscribe(application);
  });
}

void KeptClients::act() {
  if (world_.random.chance(0.01)) return add_late_subscriber();
  publish_some(world_.random.below(devices_.size() + applications_.size()));
}

void KeptClients::publish_near(const Broker& broker) {
  std::vector<std::size_t> near;
  for (std::size_t index = 0; index < devices_.size(); ++index) {
    if (devices_[index].broker == &broker) near.push_back(index);
  }
  for (std::size_t index = 0; index < applications_.size(); ++index) {
    if (applications_[index].broker == &broker) near.push_back(devices_.size() + index);
  }
  near.empty() || world_.random.chance(0.3) ? act() : publish_some(world_.pick(near));
}

void KeptClients::publish_some(std::size_t client) {
  static constexpr std::array levels{0U, 1U, 1U, 2U, 2U, 2U};
  const std::size_t count = world_.random.chance(0.15) ? 2 + world_.random.below(6) : 1;
  if (client < devices_.size()) {
    Device& device = devices_[client];
    const std::string topic = any_topic(*device.broker);
    // A retained topic keeps to one QoS, since only that gives its messages an order.
    const unsigned qos = topic.ends_with('/') ? 1 + unsigned(client % 2) : world_.pick(levels);
    for (std::size_t sent = 0; sent < count; ++sent) publish(device, topic, qos);
    return;
  }
  Application& application = applications_[client - devices_.size()];
  if (!application.spec.name.empty()) return tend_name(application);
  const std::string topic = any_topic(*application.broker);
  for (std::size_t sent = 0; sent < count; ++sent) publish(application, topic);
}

std::string KeptClients::any_topic(const Broker& broker) {
  protocol::Random& random = world_.random;
  const std::string kind = broker.disk && random.chance(0.5) ? "d/" : "r/";
  if (broker.disk && random.chance(0.15)) return kind + "kept/";
  return kind + (random.chance(0.5) ? "a" : "b");
}

kept::Sent& KeptClients::record(const Host& publisher, const Broker& broker,
                                const std::string& topic, Bytes& payload) {
  const bool retain = topic.ends_with('/');
  const std::size_t size = 12 + world_.random.below(world_.traits.tight_buffers ? 12 * KiB : 40);
  payload = payload_of(world_.records.messages.size(), size);
  return world_.records.messages.emplace_back(
      kept::Sent{.publisher = publisher.name(),
                 .origin = broker.name(),
                 .topic = retain ? topic + publisher.name() : topic,
                 .durable = topic.starts_with("d/"),
                 .retain = retain,
                 .size = size});
}

void KeptClients::publish(Device& device, const std::string& topic, unsigned qos) {
  device.numbers.push_back(world_.records.messages.size());
  Bytes payload;
  kept::Sent& sent = record(*device.client, *device.broker, topic, payload);
  sent.qos = qos;
  device.client->publish({sent.topic, std::move(payload), qos, sent.retain});
}

void KeptClients::publish(Application& application, const std::string& topic) {
  const std::size_t number = world_.records.messages.size();
  Client& client = *application.client;
  Bytes payload;
  kept::Sent& sent = record(client, *application.broker, topic, payload);
  sent.published = world_.sim.now();
  world_.sim.log(client.name(), fmt::format("sends m{} on {}", number, sent.topic));
  application.awaited.insert(number);
  const auto acknowledged = [this, &application, number](auto /*origins*/) {
    if (application.awaited.erase(number) == 0) return;
    world_.sim.log(application.client->name(),
                   fmt::format("has the acknowledgement of m{}", number));
    world_.records.messages[number].acknowledged = world_.sim.now();
  };
  if (sent.retain) return client.retain(sent.topic, std::move(payload), {}, acknowledged);
  client.publish(sent.topic, std::move(payload), {}, acknowledged);
}

void KeptClients::publish_everywhere() {
  for (const std::string topic : {"r/a", "r/b", "d/a", "d/b"}) {
    const auto takes = [&](const Broker& broker) { return broker.disk || topic[0] == 'r'; };
    for (Device& device : devices_) {
      if (takes(*device.broker)) publish(device, topic, 1);
    }
    for (Application& application : applications_) {
      if (takes(*application.broker)) publish(application, topic);
    }
  }
}

void KeptClients::add_auditors() {
  add_subscriber(world_.pick(world_.sim.brokers()), {.pattern = "d/#", .from = "earliest"});
  for (const Broker& broker : world_.sim.brokers())
    retained_views_.emplace_back(&broker, &world_.sim.add_client(broker).subscribe("+/kept/#"));
}

Bytes KeptClients::payload_of(std::size_t number, std::size_t size) {
  return fmt::format("m{:<{}}", number, size - 1);
}

}  // namespace plait::chaos
