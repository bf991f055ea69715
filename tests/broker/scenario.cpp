#include "scenario.hpp"

#include <cstdlib>

#include <boost/json/parse.hpp>
#include <fmt/format.h>

namespace plait::testing {

Caller::Caller(Network& network, const Broker& broker) : Host(network, "caller") {
  boot();
  dial(ConnectionId{1}, broker.address());
}

void Caller::send(ByteView bytes) {
  unsent_ += bytes;
  wake();
}

void Caller::greet_as_client() {
  send_frame(wire::ClientHelloT{.min_version = protocol::oldest_version,
                                .max_version = protocol::newest_version,
                                .name = "caller",
                                .publisher = PublisherId{network().random().next()},
                                .secret = 1});
}

void Caller::greet_as_broker(const std::string& name) {
  send_frame(wire::PeerHelloT{.min_version = protocol::link_version,
                              .max_version = protocol::link_version,
                              .name = name,
                              .incarnation = Incarnation{1},
                              .token = network().random().next()});
  send_frame(wire::JoinT{});
}

void Caller::on_bytes(ConnectionId /*connection*/, ByteView bytes) {
  received += bytes;
  reader_.feed(bytes);
  while (const auto frame = reader_.next()) {
    heard_.insert(frame->content.type);
    if (on_frame) on_frame(*frame);
    if (const auto* last = frame->content.AsClose()) farewell = *last;
  }
}

void Caller::advance() {
  if (connected_ && !unsent_.empty()) mark_writable(ConnectionId{1});
}

Scenario::Scenario(std::uint64_t seed) : Simulation(seed) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the tests have one thread.
  if (std::getenv("PLAIT_SIM_LOG") != nullptr) {
    on_log = [](const std::string& line) { fmt::print("{}\n", line); };
  }
}

void Scenario::build(std::initializer_list<std::string_view> links, const Shape& each) {
  for (const std::string_view ends : links) {
    while (brokers().size() <= static_cast<std::size_t>(std::ranges::max(ends) - 'a')) {
      add_broker(std::string(1, static_cast<char>('a' + brokers().size())));
    }
    if (ends.size() == 2) link(at(ends[0]), at(ends[1]), each);
  }
}

void Scenario::start(std::initializer_list<std::string_view> links, const Shape& each) {
  build(links, each);
  REQUIRE_MESSAGE(converge(), discord());
}

client::Answered Scenario::request(char name, const std::string& command, const Texts& arguments) {
  Client& client = connect(name);
  client::Answered answer;
  client.on_event = [&](const client::Event& event) {
    if (const auto* answered = std::get_if<client::Answered>(&event)) answer = *answered;
  };
  client.request(command, arguments);
  REQUIRE(run_until([&] { return answer.outcome.has_value(); }));
  client.on_event = nullptr;
  return answer;
}

boost::json::value Scenario::ask(char name, const std::string& command, const Texts& arguments) {
  const client::Answered answer = request(name, command, arguments);
  return answer.outcome == wire::Outcome::done ? boost::json::parse(answer.text)
                                               : boost::json::value(answer.text);
}

Client& Scenario::connect(char name) {
  Client& client = add_client(at(name));
  REQUIRE(run_until([&] { return client.connected(); }));
  return client;
}

Inbox& Scenario::subscribe(Client& client, const std::string& pattern, const std::string& filter) {
  Inbox& inbox = client.subscribe(pattern, filter);
  REQUIRE(run_until([&] { return inbox.confirmation.has_value(); }));
  return inbox;
}

Inbox& Scenario::subscribe(char name, const std::string& pattern, const std::string& filter) {
  return subscribe(connect(name), pattern, filter);
}

Inbox& Scenario::confirmed(Client& client, client::SubscriptionSpec spec) {
  Inbox& inbox = client.subscribe(std::move(spec));
  REQUIRE(run_until([&] { return inbox.confirmation.has_value(); }));
  return inbox;
}

Caller& Scenario::call(char name) {
  return callers_.emplace_back(*this, at(name));
}

bool Scenario::receives(const Inbox& inbox, std::size_t count, Duration limit) {
  return run_until([&] { return inbox.messages.size() >= count; }, limit);
}

bool Scenario::flushes(const Client& client, Duration limit) {
  return run_until([&] { return client.unacknowledged() == 0; }, limit);
}

bool Scenario::carries(char from, char to) {
  const Inbox& inbox = subscribe(to, "check");
  connect(from).publish("check", "hello");
  return receives(inbox, 1);
}

bool Scenario::soon(const std::function<bool()>& done, Duration limit) {
  for (const Instant end = now() + limit; now() < end && !done();) run_for(10ms);
  return done();
}

Texts numbered(std::size_t count, std::size_t size) {
  Texts payloads;
  for (std::size_t index = 0; index < count; ++index) {
    std::string& payload = payloads.emplace_back(std::to_string(index));
    payload.resize(std::max(size, payload.size()), '.');
  }
  return payloads;
}

void publish_all(Client& client, const std::string& topic, const Texts& payloads) {
  for (const std::string& payload : payloads) client.publish(topic, payload);
}

std::string path_of(const Message& message) {
  std::string path;
  for (const std::string& broker : message.path()) path += broker;
  return path;
}

std::function<void(Bytes&)> frame_by_frame(std::function<Bytes(const protocol::Frame&)> rewrite) {
  return [rewrite = std::move(rewrite),
          unpacker = overlay::StreamUnpacker()](Bytes& bytes) mutable {
    Bytes plain;
    protocol::FrameReader reader;
    reader.feed(bytes);
    while (const auto frame = reader.next()) {
      if (frame->content.AsPeerHello() != nullptr) unpacker = {};
      const auto* packed = frame->content.AsPacked();
      plain += packed != nullptr ? unpacker.unpack(*packed, frame->body) : Bytes(frame->encoded);
    }
    bytes.clear();
    reader.feed(plain);
    while (const auto frame = reader.next()) bytes += rewrite(*frame);
  };
}

}  // namespace plait::testing
