// Hand-overs between real brokers. A drain sets them off, so that nothing depends on speed.
#include <atomic>
#include <numeric>
#include <thread>

#include <doctest/doctest.h>

#include "commands.hpp"
#include "lab/audit.hpp"
#include "lab/recorder.hpp"
#include "mqtt_packets.hpp"
#include "raw_socket.hpp"
#include "secured.hpp"

namespace plait::testing::commands {
namespace {

/// A numbered message on "news" every millisecond, from a publisher that stays where it is.
class Ticker {
 public:
  explicit Ticker(ClientOptions options) : client_(staying(std::move(options))) {}

  static ClientOptions staying(ClientOptions options) {
    options.follow_handovers = false;
    return options;
  }

  void check_all_reach(const lab::Recorder& recorder) {
    REQUIRE(recorder.reaches(sent_ + 50));
    thread_.request_stop();
    thread_.join();
    REQUIRE(recorder.reaches(sent_ - 1));
    std::vector<std::int64_t> wanted(sent_);
    std::iota(wanted.begin(), wanted.end(), 0);
    CHECK(lab::audit(wanted, recorder.numbers()) == lab::Audit{});
    CHECK(recorder.gaps().empty());
  }

 private:
  Client client_;
  std::atomic<std::int64_t> sent_ = 0;
  std::jthread thread_{[this](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(1ms))
      lab::publish_numbered(client_, "news", "x", sent_++);
  }};
};

bool comes_to_be_at(const Client& client, std::string_view broker) {
  return lab::eventually([&] {
    const ConnectionEvent now = client.connection();
    return now.connected && now.broker == broker;
  });
}

/// Drains once the broker knows that `other` has room, which takes that one a measurement.
void drain_towards(Client& admin, std::string_view other) {
  REQUIRE(lab::eventually([&] {
    const std::string flows = admin.request("flows");
    const auto at = flows.find(fmt::format(R"({{"name":{:?},"state":"normal","capacity":)", other));
    return at != std::string::npos && !mentions(flows.substr(at, 60), R"("capacity":0,)");
  }));
  admin.request("drain");
}

}  // namespace

TEST_CASE("a drain hands a subscriber over and back, and plait flows says so") {
  // With a nearer, it would be as good a choice as b.
  Overlay overlay({{"a", "b", "c"}, {{"a", "b", 20ms, 20ms}, {"b", "c", 1ms, 1ms}}});
  lab::BrokerProcess& home = overlay.broker("c");
  Client reader(login_at(home, {}));
  const lab::Recorder recorder(reader, "news");
  Client rooted(Ticker::staying(login_at(home, {})));
  const lab::Recorder other(rooted, "other");
  Ticker ticker(login_at(overlay.broker("a"), {}));
  REQUIRE(recorder.reaches(50));

  drain_towards(rooted, "b");
  REQUIRE_MESSAGE(comes_to_be_at(reader, "b"), rooted.request("flows"));
  CHECK(reader.connection().handed_over);
  const lab::Outcome drained = lab::run(command_at(home, {"drain"}));
  CHECK(drained.status == 0);
  CHECK(mentions(drained.errors, "clients handed over: 1\n"));
  CHECK(mentions(drained.errors, "stay, as they do not follow hand-overs: 1"));
  CHECK(rooted.connection().broker == "c");
  CHECK(mentions(output_of(command_at(home, {"flows"})),
                 "1 of 1 clients to b, because c is drained"));
  const std::string there = output_of(command_at(overlay.broker("b"), {"flows"}));
  CHECK(mentions(there, "It serves 1 clients of c."));
  CHECK(mentions(there, "\nnews "));

  output_of(command_at(home, {"drain", "--undo"}));
  CHECK(comes_to_be_at(reader, "c"));
  ticker.check_all_reach(recorder);
}

TEST_CASE("a subscriber whose next broker is killed as it arrives falls back, and misses nothing") {
  Overlay overlay({{"a", "b", "c"}, {{"a", "c", 20ms, 20ms}, {"b", "c", 1ms, 1ms}}});
  Client reader(login_at(overlay.broker("c"), {}));
  const lab::Recorder recorder(reader, "news");
  Client admin(login_at(overlay.broker("c"), {}));
  Ticker ticker(login_at(overlay.broker("a"), {}));
  REQUIRE(recorder.reaches(50));

  drain_towards(admin, "b");
  REQUIRE(comes_to_be_at(reader, "b"));
  overlay.broker("b").kill();
  CHECK(lab::eventually([&] { return reader.connection().broker != "b"; }));
  ticker.check_all_reach(recorder);
}

TEST_CASE("a subscriber verifies its next broker, and needs the same rights there") {
  Authority ca;
  const std::string everybody = user_table("ann", "secret word") + std::string(allow_all);
  LoneBroker home(ca.add_broker("solo") + everybody);
  lab::BrokerProcess next(PLAIT_EXECUTABLE, "next");
  std::string settings = ca.add_broker("next") + everybody;
  std::string hindrance;
  SUBCASE("all is alike") {}
  SUBCASE("the certificate is not for the advertised host") {
    settings += fmt::format("[offload]\nadvertise = 'localhost:{}'\n", next.port());
    hindrance = "localhost";
  }
  SUBCASE("the password is another") {
    settings = ca.tls_table("next") + user_table("ann", "other word") + std::string(allow_all);
    hindrance = "password";
  }
  SUBCASE("the rules are others") {
    settings += "[[rule]]\nusers = ['ann']\ndeny = ['subscribe']\npattern = 'pay/#'\n";
    hindrance = "other rights";
  }
  next.add_settings(settings);
  next.add_peer("solo", {"127.0.0.1", home.port()});
  next.start();
  const ClientOptions ann = login_at(home, TlsOptions{ca.file("ca.pem")}, "ann", "secret word");
  Client admin(ann);
  REQUIRE(comes_to_know(admin, "next"));
  Client reader(ann);
  const lab::Recorder recorder(reader, "news");
  Ticker ticker(ann);

  drain_towards(admin, "next");
  if (hindrance.empty()) {
    CHECK(comes_to_be_at(reader, "next"));
  } else {
    REQUIRE(home.process().logs("a client stays, and does not move to next"));
    const std::string flows = admin.request("flows");
    CAPTURE(flows);
    CHECK(mentions(flows.substr(flows.rfind("hindrance")), hindrance));
    CHECK(reader.connection().broker == "solo");
  }
  ticker.check_all_reach(recorder);
}

TEST_CASE("an MQTT 5 client is referred to the next broker if the settings say so; 3.1.1 stays") {
  bool redirects = true;
  SUBCASE("they do") {}
  SUBCASE("they do not") {
    redirects = false;
  }
  Overlay overlay(two_sites(), redirects ? "[offload]\nredirect_mqtt = true\n" : "");
  const auto subscriber = [&](unsigned level) {
    RawSocket socket(overlay.broker("a").mqtt_port());
    socket.send(mqtt::connect({.level = level}) + mqtt::subscribe(level, "news"));
    for (int answer = 0; answer < 2; ++answer)
      socket.receive(static_cast<std::uint8_t>(socket.receive(2).at(1)));
    return socket;
  };
  const auto is_served = [](RawSocket& socket) {
    socket.send(mqtt::pingreq());
    return socket.receive(2) == mqtt::pingresp();
  };
  RawSocket old = subscriber(4);
  RawSocket modern = subscriber(5);
  Client admin(login_at(overlay.broker("a"), {}));
  drain_towards(admin, "b");

  CHECK(is_served(old));
  if (redirects) {
    const mqtt::Received last = mqtt::split(modern.receive()).at(0);
    const std::string there = fmt::format("127.0.0.1:{}", overlay.broker("b").mqtt_port());
    CHECK(last.first_byte == 0xE0);
    CHECK(last.at(0) == 0x9C);
    CHECK(mentions(last.body, mqtt::octets({0x1C}) + mqtt::text(there)));
  } else {
    CHECK(is_served(modern));
  }
}

}  // namespace plait::testing::commands
