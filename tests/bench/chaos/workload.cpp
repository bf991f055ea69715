#include "workload.hpp"

#include <fmt/format.h>

#include "protocol/attributes.hpp"

namespace plait::chaos {
namespace {

constexpr std::array topics{"air/uk", "air/fr/paris", "sea/north", "sea/baltic", "land"};

/// What each pattern and filter lets through is spelled out, so the judge needs no matcher.
struct PatternChoice {
  const char* text;
  std::set<std::string> topics;
};

struct FilterChoice {
  const char* text;
  bool (*passes)(std::int64_t);
};

const std::vector<PatternChoice>& pattern_choices() {
  static const std::vector<PatternChoice> choices{
      {"#", {topics.begin(), topics.end()}},
      {"air/#", {"air/uk", "air/fr/paris"}},
      {"+/+", {"air/uk", "sea/north", "sea/baltic"}},
      {"sea/+", {"sea/north", "sea/baltic"}},
      {"sea/north", {"sea/north"}},
      {"air/+/paris", {"air/fr/paris"}},
      {"land/#", {"land"}},
  };
  return choices;
}

constexpr std::array<FilterChoice, 6> filter_choices{{
    {"", [](std::int64_t) { return true; }},
    {"", [](std::int64_t) { return true; }},
    {"v < 30", [](std::int64_t v) { return v < 30; }},
    {"v % 2 = 0", [](std::int64_t v) { return v % 2 == 0; }},
    {"v IN (1, 2, 3, 50, 99)",
     [](std::int64_t v) { return (v >= 1 && v <= 3) || v == 50 || v == 99; }},
    {"v BETWEEN 20 AND 70 AND v <> 42",
     [](std::int64_t v) { return v >= 20 && v <= 70 && v != 42; }},
}};

}  // namespace

Workload::Workload(World& world, Ledger& ledger, Outcome& outcome)
    : world_(world), ledger_(ledger), outcome_(outcome) {
  for (std::size_t count = world.between(3, 8); count > 0; --count) {
    std::vector<const Broker*> brokers{&world.one_of(world.sim.brokers())};
    while (world.traits.roaming && brokers.size() < 3 && world.random.chance(0.6)) {
      brokers.push_back(&world.one_of(world.sim.brokers()));
    }
    User& user = users_.emplace_back(User{&world.sim.add_client(brokers), brokers});
    user.client->on_event = [this, &user](const client::Event& event) { observe(user, event); };
    if (world.random.chance(0.7)) subscribe(user);
  }
}

void Workload::act() {
  User& user = world_.one_of(users_);
  const double choice = world_.random.fraction();
  if (choice < 0.04 && user.readers.size() < 4) {
    subscribe(user);
  } else if (choice < 0.06) {
    unsubscribe(user);
  } else if (choice < 0.07) {
    change_policy(user);
  } else if (choice < 0.18) {
    publish_burst(user);
  } else {
    publish(user, world_.one_of(topics), world_.between(0, 300));
  }
}

void Workload::change_policy(User& user) {
  std::vector<std::string> arguments{"pattern", world_.one_of(pattern_choices()).text};
  for (const auto& [field, value] : world_.any_policy())
    arguments.insert(arguments.end(), {field, value});
  const char* const command = world_.random.chance(0.7) ? "topic set" : "topic rm";
  world_.sim.log(user.client->name(), fmt::format("{} {}", command, fmt::join(arguments, " ")));
  user.client->request(command, std::move(arguments));
}

void Workload::make_all_reliable() {
  for (const PatternChoice& pattern : pattern_choices()) {
    users_.front().client->request("topic set", {"pattern", pattern.text, "delivery", "reliable"});
  }
}

void Workload::publish_everywhere() {
  for (User& user : users_) {
    for (const char* topic : topics) publish(user, topic, 0);
  }
}

bool Workload::answered() const {
  return std::ranges::all_of(users_, [](const User& user) {
    const auto confirmed = [](const auto& entry) {
      return entry.second.first->confirmation.has_value();
    };
    return user.client->connected() && user.client->unacknowledged() == 0 &&
           std::ranges::all_of(user.readers, confirmed);
  });
}

void Workload::publish(User& user, const std::string& topic, std::size_t size) {
  const auto value = static_cast<std::int64_t>(world_.random.below(100));
  const MessageId id = ledger_.published(user.client->name(), topic, value);
  Bytes payload = fmt::format("{} ", std::size_t(id));
  payload.append(size, static_cast<char>('a' + value % 26));
  hashes_.push_back(protocol::stable_hash(payload));
  if (world_.sim.on_log)
    world_.sim.log(user.client->name(), fmt::format("sends m{} on {}", std::size_t(id), topic));
  Bytes attributes;
  protocol::append_attribute(attributes, {"v", value});
  user.client->publish(topic, std::move(payload), std::move(attributes),
                       [this, id](auto origins) { ledger_.acknowledged(id, origins); });
}

void Workload::publish_burst(User& user) {
  const double kind = world_.random.fraction();
  const auto [count, size] = kind < 0.03  ? std::pair<std::size_t, std::size_t>(1, 3 * MiB)
                             : kind < 0.5 ? std::pair(world_.between(2, 30), 30 * KiB)
                                          : std::pair(world_.between(10, 200), KiB / 4);
  const char* topic = world_.one_of(topics);
  for (std::size_t sent = 0; sent < count && size <= bytes_left_; ++sent) {
    const std::size_t actual = world_.between(0, size);
    bytes_left_ -= actual;
    publish(user, world_.random.chance(0.8) ? topic : world_.one_of(topics), actual);
  }
}

void Workload::subscribe(User& user) {
  const PatternChoice& pattern = world_.one_of(pattern_choices());
  const FilterChoice& filter = world_.one_of(filter_choices);
  Inbox& inbox =
      user.client->subscribe(pattern.text, filter.text,
                             world_.random.chance(0.3) ? world_.random.between(5ms, 200ms) : 0s);
  const std::string name = fmt::format("{}#{} ({} {})", user.client->name(),
                                       std::uint32_t(inbox.id), pattern.text, filter.text);
  world_.sim.log(name, "subscribes");
  const ReaderId reader = ledger_.subscribed(name, [&](const Ledger::Message& message) {
    return filter.passes(message.value) && pattern.topics.contains(message.topic);
  });
  if (user.client->connected()) ledger_.requested(reader, user.client->broker());
  inbox.on_message = [this, reader, name](const Message& message) {
    if (world_.sim.on_log) {
      const std::string_view payload = message.payload();
      world_.sim.log(name, fmt::format("gets m{} on {} by {}", payload.substr(0, payload.find(' ')),
                                       message.topic(), fmt::join(message.path(), " ")));
    }
    observe(reader, message);
  };
  user.readers[inbox.id] = {&inbox, reader};
}

void Workload::unsubscribe(User& user) {
  if (user.readers.empty()) return;
  const auto [inbox, reader] = user.readers.begin()->second;
  world_.sim.log(user.client->name(), fmt::format("leaves #{}", std::uint32_t(inbox->id)));
  user.client->unsubscribe(*inbox);
  ledger_.unsubscribed(reader);
  user.readers.erase(inbox->id);
}

void Workload::observe(User& user, const client::Event& event) {
  if (const auto* connected = std::get_if<client::Connected>(&event)) {
    const char* const how = connected->resumed ? "sessions resumed" : "sessions begun";
    ++outcome_.totals[connected->handed_over ? "sessions handed over" : how];
    for (auto& [id, entry] : user.readers) {
      if (connected->resumed && ledger_.is_requested(entry.second)) continue;
      entry.first->confirmation.reset();
      ledger_.requested(entry.second, user.client->broker());
    }
  } else if (const auto* confirmed = std::get_if<client::Confirmed>(&event)) {
    if (!confirmed->error.empty()) outcome_.violations.push_back("refused: " + confirmed->error);
    world_.sim.log(user.client->name(), fmt::format("#{} is confirmed, without [{}]",
                                                    std::uint32_t(confirmed->subscription),
                                                    fmt::join(confirmed->unreachable, " ")));
    ledger_.confirmed(user.readers.at(confirmed->subscription).second,
                      unsure_of(user, confirmed->unreachable),
                      world_.last_start_of_hubs(user.client->broker().broker));
  } else if (const auto* missed = std::get_if<client::Missed>(&event)) {
    world_.sim.log(user.client->name(),
                   fmt::format("that gap is for #{}", std::uint32_t(missed->subscription)));
    observe(user.readers.at(missed->subscription).second, missed->gap);
  }
}

/// A hub that a confirmation names stands for its edges.
std::vector<std::string> Workload::unsure_of(const User& user, std::vector<std::string> named) {
  const bool alone = std::ranges::count(named, protocol::hubs_name) > 0;
  for (const Broker& broker : world_.sim.brokers()) {
    if (alone && broker.name() != user.client->broker().broker) named.push_back(broker.name());
  }
  const auto is_named = [&](const std::string& name) {
    return std::ranges::count(named, name) > 0;
  };
  for (const auto& [edge, hubs] : world_.edges) {
    if (std::ranges::any_of(hubs, is_named)) named.push_back(edge);
  }
  return named;
}

void Workload::observe(ReaderId reader, const Message& message) {
  const std::size_t index = std::stoul(std::string(message.payload().substr(0, 20)));
  if (protocol::stable_hash(message.payload()) != hashes_.at(index)) {
    outcome_.violations.push_back(fmt::format("message {} arrived changed", index));
  }
  ledger_.delivered(reader, MessageId{index});
}

void Workload::observe(ReaderId reader, const Gap& gap) {
  if (gap.cause == GapCause::unreachable) {
    // It reports a wait and no loss, so it stays out of the ledger, where it would excuse nothing.
    ++outcome_.totals["notices: an origin is unreachable"];
    return;
  }
  const bool unheard = gap.cause == GapCause::origin_lost && world_.may_have_been_away(gap.origin);
  if (!unheard && !world_.traits.allow(gap.cause)) {
    outcome_.violations.push_back("nothing in this run explains the gap: " + to_string(gap));
  }
  const bool new_session = gap.cause == GapCause::session_lost;
  ++outcome_.totals["gaps: " + (new_session ? "the session was lost" : gap.reason)];
  // A gap may name the hub through which its messages were to come.
  const bool exact = gap.origin != protocol::hubs_name &&
                     std::ranges::none_of(world_.edges, [&](const auto& edge) {
                       return edge.second.contains(gap.origin);
                     });
  const std::string origin = exact ? gap.origin : "";
  if (new_session) {
    ledger_.gap(reader, Ledger::Cause::new_session);
  } else if (gap.count > 0) {
    ledger_.gap(reader, Ledger::Cause::counted, origin, gap.count);
  } else if (gap.cause == GapCause::origin_lost) {
    ledger_.gap(reader, Ledger::Cause::origin_lost, origin);
  } else if (gap.cause == GapCause::slow_consumer && world_.traits.drains) {
    // A hand-over's cache is shared, and does not know whose messages it drops.
    ledger_.gap(reader, Ledger::Cause::origin_lost);
  } else if (gap.cause == GapCause::publisher_moved) {
    ledger_.gap(reader, Ledger::Cause::publisher_moved);
  } else {
    outcome_.violations.push_back("a gap lacks its count: " + to_string(gap));
  }
}

}  // namespace plait::chaos
