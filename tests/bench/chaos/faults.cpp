#include "faults.hpp"

#include <ranges>

namespace plait::chaos {

void Faults::strike() {
  if (world_.traits.drains && world_.random.chance(0.7)) drain();
  const double choice = world_.random.fraction();
  if (choice < 0.5) return strike_link();
  if (choice < 0.75) return strike_broker();
  strike_client();
}

void Faults::collect_counters(Broker& broker) {
  for (const auto& [name, count] : broker.status().counters) {
    outcome_.totals["brokers: " + name] += count;
  }
}

void Faults::drain() {
  Client& client = *world_.one_of(workload_.users()).client;
  if (!client.connected()) return;
  Broker& broker = world_.sim.broker(client.broker().broker);
  note("drain", broker.name());
  Client& admin = world_.sim.add_client(broker);
  admin.request("drain", {});
  world_.sim.after(any_length() / 2, [&admin] { admin.request("drain", {"undo", ""}); });
}

void Faults::strike_link() {
  const World::Link& link = world_.one_of(world_.links);
  const double choice = world_.random.fraction();
  if (choice < 0.3) {
    note("delay change", link.from->name() + " " + link.to->name());
    world_.sim.shape(*link.from, *link.to, world_.any_shape());
    world_.sim.after(any_length(), [&] { world_.sim.shape(*link.from, *link.to, link.shape); });
  } else if (choice < 0.4) {
    note("datagrams blocked", link.from->name() + " " + link.to->name());
    Channel& way = world_.random.chance(0.5) ? world_.sim.channel(*link.from, *link.to)
                                             : world_.sim.channel(*link.to, *link.from);
    way.copies = [largest = world_.random.below(2) * 600](ByteView packet) {
      return packet.size() < largest ? 1 : 0;
    };
    world_.sim.after(any_length(), [&way] { way.copies = nullptr; });
  } else if (choice < 0.75) {
    cut(*link.from, *link.to, any_length());
  } else {
    reset(*link.from, *link.to);
  }
}

void Faults::strike_broker() {
  Broker& broker = world_.one_of(world_.sim.brokers());
  if (!broker.running() || stopped_.contains(&broker)) return;
  const double choice = world_.random.fraction();
  if (world_.traits.crashes && choice < 0.55) {
    stop(broker);
  } else if (choice < 0.7) {
    note("isolation", broker.name());
    const Duration length = any_length();
    for (const World::Link& link : world_.links) {
      if (link.from == &broker || link.to == &broker) cut(*link.from, *link.to, length);
    }
  } else if (choice < 0.9) {
    note("pause", broker.name());
    broker.pause(any_length() / 2);
  } else {
    note("wall clock step", broker.name());
    broker.step_wall_clock(world_.random.between(-1h, 1h));
  }
}

void Faults::stop(Broker& broker) {
  collect_counters(broker);
  if (world_.random.chance(0.3)) {
    note("shutdown", broker.name());
    broker.shut_down();
  } else {
    const bool silent = world_.random.chance(0.5);
    note(silent ? "silent crash" : "crash", broker.name());
    broker.crash(silent ? Peers::left_waiting : Peers::reset);
  }
  stopped_.insert(&broker);
  world_.sim.every(any_length(), [this, &broker] {
    if (broker.running()) return true;
    note("restart", broker.name());
    broker.start();
    stopped_.erase(&broker);
    return false;
  });
}

void Faults::strike_client() {
  Workload::User& user = world_.one_of(workload_.users());
  Client& client = *user.client;
  Broker& broker = world_.sim.broker(world_.one_of(user.brokers)->name());
  const double choice = world_.random.fraction();
  if (choice < 0.5) {
    const bool stuck = world_.traits.bad_consumers && world_.random.chance(0.7);
    note(stuck ? "stuck consumer" : "slow consumer", client.name());
    client.set_pace((stuck ? world_.random.below(2) * 10 : world_.between(150, 1000)) * KiB);
    world_.sim.after(any_length(), [&client] { client.set_pace(std::nullopt); });
  } else if (choice < 0.75 && user.brokers.size() > 1) {
    note("client moves", client.name());
    client.move_on();
  } else if (world_.random.chance(0.5)) {
    cut(client, broker, any_length() / 2);
  } else {
    reset(client, broker);
  }
}

void Faults::cut(const Host& a, const Host& b, Duration length) {
  const double choice = world_.random.fraction();
  if (choice < 0.85) world_.sim.cut_one_way(a, b);
  if (choice > 0.15) world_.sim.cut_one_way(b, a);
  note(choice > 0.15 && choice < 0.85 ? "cut" : "one-way cut", a.name() + " " + b.name());
  world_.sim.after(length, [this, &a, &b] {
    world_.sim.log("fault", "healed " + a.name() + " " + b.name());
    world_.sim.heal(a, b);
  });
}

void Faults::reset(Host& a, Host& b) {
  const bool one_sided = world_.random.chance(0.4);
  const auto [end, other] = world_.random.chance(0.5) ? std::pair(&a, &b) : std::pair(&b, &a);
  note(one_sided ? "one-sided reset" : "reset", end->name() + " " + other->name());
  end->break_connections(*other, one_sided ? Peers::left_waiting : Peers::reset);
}

Duration Faults::any_length() {
  return world_.random.between(20ms, world_.random.chance(0.4) ? longest : 1s);
}

void Faults::note(const std::string& fault, const std::string& victim) {
  ++outcome_.totals["faults: " + fault];
  world_.sim.log("fault", fault + " " + victim);
  for (const auto name : std::views::split(victim, ' '))
    world_.struck.emplace(name.begin(), name.end());
}

}  // namespace plait::chaos
