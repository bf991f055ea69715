// The clients of a run: they publish, subscribe and leave at random, and tell the ledger all of it.
#pragma once

#include "lab/sim/ledger.hpp"
#include "outcome.hpp"
#include "world.hpp"

namespace plait::chaos {

class Workload {
 public:
  struct User {
    Client* client;
    std::vector<const Broker*> brokers;
    std::map<SubscriptionId, std::pair<Inbox*, ReaderId>> readers;
  };

  Workload(World& world, Ledger& ledger, Outcome& outcome);

  [[nodiscard]] std::deque<User>& users() { return users_; }

  /// One client does one thing.
  void act();
  /// Each client publishes a small message on each topic.
  void publish_everywhere();
  /// So that even a budget which no path can meet loses nothing from here on.
  void make_all_reliable();
  /// Whether all clients are connected, with all publishes and subscriptions answered.
  [[nodiscard]] bool answered() const;

 private:
  void publish(User& user, const std::string& topic, std::size_t size);
  void publish_burst(User& user);
  void change_policy(User& user);
  void subscribe(User& user);
  void unsubscribe(User& user);
  void observe(User& user, const client::Event& event);
  std::vector<std::string> unsure_of(const User& user, std::vector<std::string> named);
  void observe(ReaderId reader, const Message& message);
  void observe(ReaderId reader, const Gap& gap);

  World& world_;
  Ledger& ledger_;
  Outcome& outcome_;
  std::deque<User> users_;
  /// Of each payload, by message.
  std::vector<std::uint64_t> hashes_;
  /// Keeps a run quick, and within the default buffers.
  std::size_t bytes_left_ = 12 * MiB;
};

}  // namespace plait::chaos
