// Publishing messages with ids, and requests, and noting what becomes of each.
#pragma once

#include "protocol/properties.hpp"
#include "stored_sessions.hpp"

namespace plait::testing {

struct Conditional : StoredSessions {
  using StoredSessions::StoredSessions;

  /// A letter for each message: published, duplicate or refused, or '?' while it has no result.
  using Results = std::string;

  void send(Client& client, Results& results, protocol::MessageView message,
            const protocol::Properties& properties) {
    const Bytes encoded = protocol::encode_properties(properties);
    message.properties = encoded;
    client.publish(message, [this, &results, at = results.size()](const PublishResult& result) {
      results[at] = "pdr?"[static_cast<std::size_t>(result.status)];
      reason = result.reason;
    });
    results += '?';
  }

  /// Each payload is its message's id too. The results last as long as the scenario.
  Results& send_ids(Client& client, const std::string& topic, const Texts& ids) {
    Results& results = all_results.emplace_back();
    for (const std::string& id : ids)
      send(client, results, {.topic = topic, .payload = id}, {.id = id});
    return results;
  }

  /// Each of these is a new client, which waits for its results.
  Results produce(char name, const std::string& topic, const Texts& ids) {
    Client& client = connect(name);
    const Results& results = send_ids(client, topic, ids);
    REQUIRE(flushes(client, 2min));
    return results;
  }
  Results send_one(char name, const protocol::MessageView& message,
                   const protocol::Properties& properties) {
    Client& client = connect(name);
    Results& results = all_results.emplace_back();
    send(client, results, message, properties);
    REQUIRE(flushes(client));
    return results;
  }

  /// It never comes back, and so retries nothing.
  void kill_producer(Client& client) {
    for (const char name : std::string_view("abcdefgh").substr(0, brokers().size()))
      cut(at(name), client);
  }

  std::deque<Results> all_results;
  /// Of the last result.
  std::string reason;
};

}  // namespace plait::testing
