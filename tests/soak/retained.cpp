#include "retained.hpp"

#include <fmt/ranges.h>

#include "lab/five_sites.hpp"
#include "watch.hpp"

namespace plait::soak {
namespace {

constexpr std::uint64_t topics_per_writer = 8;
constexpr const char* contested_topic = "state/contested";

}  // namespace

Retained::Retained(Sites& sites, std::uint64_t seed) : sites_(sites), random_(seed) {
  for (const std::string_view site : spared_sites) writers_.emplace_back(sites, site);
}

void Retained::write() {
  for (Station& writer : writers_) {
    const std::string value = std::to_string(++serial_);
    const std::string topic =
        fmt::format("state/{}/{}", writer.name(), random_.below(topics_per_writer));
    const bool deletes = random_.chance(0.25);
    writer.client().publish(topic, deletes ? "" : value, {}, {.retain = true});
    own_[topic] = value;
    if (deletes) own_.erase(topic);
    writer.client().publish(contested_topic, value, {}, {.retain = true});
    rivals_[writer.name()] = value;
  }
}

std::vector<Retained::Values> Retained::read_everywhere() const {
  std::deque<Station> stations;
  std::deque<Subscription> subscriptions;
  for (const std::string& site : lab::five_sites().sites) {
    Client& client = stations.emplace_back(sites_, site).client();
    subscriptions.push_back(client.subscribe("state/#", {.on_gap = [](const Gap&) {}}));
  }
  std::vector<Values> found;
  for (Subscription& subscription : subscriptions) {
    await_confirmation(subscription);
    Values& values = found.emplace_back();
    while (const auto message = subscription.next(10ms)) {
      if (message->retained()) values.emplace(message->topic(), message->payload());
    }
  }
  return found;
}

bool Retained::are_last(Values values) const {
  const auto winner = values.extract(contested_topic);
  return winner && values == own_ && std::ranges::any_of(rivals_, [&](const auto& rival) {
           return rival.second == winner.mapped();
         });
}

void Retained::await_agreement() {
  std::vector<Values> found;
  const auto agree = [&] {
    found = read_everywhere();
    return are_last(found.front()) && std::ranges::count(found, found.front()) == std::ssize(found);
  };
  if (!in_the_end(agree)) {
    throw std::runtime_error(
        fmt::format("the retained values are {}, and not {} with one of {}", found, own_, rivals_));
  }
  sites_.ledger.cover(Promise::retained, std::ssize(found) * std::ssize(found.front()));
}

}  // namespace plait::soak
