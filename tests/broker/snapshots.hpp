// Simulated brokers whose disks go back to snapshots.
#pragma once

#include "stored.hpp"

namespace plait::testing {

struct Snapshots : Stored {
  void roll_back(char name, Disk& snapshot) {
    at(name).crash();
    at(name).disk = snapshot.copy();
    at(name).start();
  }

  struct Reading {
    Texts payloads;
    /// The position after each message.
    Texts positions;
  };

  /// All that a replay gives.
  Reading read(char name, const std::string& from) {
    Client& client = connect(name);
    std::vector<client::Delivered> deliveries;
    client.on_event = [&](const client::Event& event) {
      if (const auto* delivered = std::get_if<client::Delivered>(&event))
        deliveries.push_back(*delivered);
    };
    const Inbox& inbox = follow(client, {.from = from});
    run_for(5s);
    client.on_event = nullptr;
    client.unsubscribe(inbox);
    Reading reading{inbox.payloads(), {}};
    protocol::Position position = inbox.confirmation.value_or(client::Confirmed{}).start;
    for (const client::Delivered& each : deliveries) {
      const wire::Place& place = each.delivery->batch.place();
      for (const wire::Run run : each.wanted.runs()) {
        for (std::uint64_t index = run.first(); index < protocol::end_of(run); ++index) {
          position.pass(place.log(), place.first_offset() + index + 1);
          reading.positions.push_back(position.text());
        }
      }
    }
    return reading;
  }

  /// The position after the whole history, which has that many messages.
  std::string read_through(char name, std::size_t count) {
    const Reading reading = read(name, "earliest");
    REQUIRE(reading.positions.size() == count);
    return reading.positions.back();
  }
};

}  // namespace plait::testing
