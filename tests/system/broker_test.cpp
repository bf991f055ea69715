// One real broker, and what its sockets and signals can bring.
#include <csignal>
#include <deque>

#include <doctest/doctest.h>
#include <plait/client.hpp>

#include "protocol/wire/frame.hpp"
#include "raw_socket.hpp"
#include "secured.hpp"

using namespace plait;

namespace {

/// The cause in the Close frame that the connection ends with.
wire::CloseCause farewell_on(testing::RawSocket& socket) {
  const Bytes bytes = socket.receive();
  CHECK_FALSE(socket.was_reset());
  const protocol::Frame frame = protocol::decode_frame(bytes);
  REQUIRE(frame.content.AsClose() != nullptr);
  return frame.content.AsClose()->cause;
}

std::string logged_address(lab::Process& broker) {
  REQUIRE(broker.logs("listening on 127.0.0.1:"));
  const std::string log = broker.errors();
  const std::size_t start = log.find("127.0.0.1:");
  return log.substr(start, log.find('\n', start) - start);
}

}  // namespace

TEST_CASE("a broker stops cleanly on a signal, with a client connected") {
  for (const int signal : {SIGTERM, SIGINT}) {
    testing::LoneBroker broker;
    Client client(broker.address());
    CHECK(testing::reaches(client, client));
    broker.process().signal(signal);
    CHECK(broker.process().wait() == 0);
    CHECK(broker.process().logs("stopped"));
  }
}

TEST_CASE("a second signal ends a broker at once") {
  testing::LoneBroker broker;
  broker.pause();
  broker.process().signal(SIGTERM);
  broker.process().signal(SIGINT);
  broker.resume();
  CHECK(broker.process().wait() == 1);
}

TEST_CASE("a broker names a taken port, and the port that it got for port 0") {
  lab::TempDir folder;
  const auto listening_on = [&](const std::string& address) {
    const auto file = folder.write("a.toml", "[listen]\nnative = '" + address + "'");
    return testing::plait_command({"broker", "--config", file});
  };
  lab::Process first(listening_on("127.0.0.1:0"));
  const std::string address = logged_address(first);
  CHECK(Client(address).connection().broker == "local");

  const lab::Outcome second = lab::run(listening_on(address));
  CHECK(second.status == 1);
  CHECK(second.errors.find(address + ": the port is taken") != std::string::npos);
}

TEST_CASE("checking settings starts nothing, and a mistake is one line with status 2") {
  lab::TempDir folder;
  const auto check = [&](std::string_view text) {
    return lab::run(
        testing::plait_command({"broker", "--check", "--config", folder.write("a.toml", text)}));
  };
  const lab::Outcome good = check("[[topic]]\npattern = 'a'\npaths = 2");
  CHECK(good.status == 0);
  CHECK(good.errors.ends_with("no use for topic.paths without multipath or coded routing\n"));
  const lab::Outcome bad = check("nmae = 'a'");
  CHECK(bad.status == 2);
  CHECK(bad.errors.ends_with("a.toml:1: unknown key \"nmae\"; did you mean \"name\"?\n"));
}

TEST_CASE("a malformed or oversized frame closes that connection alone, with a farewell") {
  testing::LoneBroker broker;
  Client bystander(broker.address());
  const auto frame_of = [](std::uint32_t header_size, std::size_t bytes_that_follow) {
    Bytes frame;
    protocol::store(frame, header_size);
    protocol::store(frame, std::uint32_t{0});
    return frame + Bytes(bytes_that_follow, '\xFF');
  };
  // The last leaves the broker far more unread input than one read takes.
  for (const Bytes& bytes :
       {Bytes("GET / HTTP/1.1\r\n\r\n"), frame_of(32, 32), frame_of(1U << 31, 1 * MiB)}) {
    testing::RawSocket stranger(broker.port());
    CHECK(stranger.send(bytes) == bytes.size());
    CHECK(farewell_on(stranger) == wire::CloseCause::bad_frame);
  }
  CHECK(testing::reaches(bystander, bystander));
  CHECK_FALSE(bystander.connection().resumed);
}

TEST_CASE("an unfinished handshake times out") {
  const testing::LoneBroker broker("", "handshake_timeout = '200ms'");
  testing::RawSocket silent(broker.port());
  testing::RawSocket halting(broker.port());
  halting.send("\x10");
  CHECK(farewell_on(silent) == wire::CloseCause::timeout);
  CHECK(farewell_on(halting) == wire::CloseCause::timeout);
}

TEST_CASE("a broker that ran out of descriptors serves again when some are free") {
  lab::TempDir folder;
  const auto file =
      folder.write("a.toml", "[listen]\nnative = '127.0.0.1:0'\n[timing]\njoin_wait = 0");
  lab::Process broker(
      {.arguments = {"prlimit", "--nofile=64", PLAIT_EXECUTABLE, "broker", "--config", file}});
  const std::string address = logged_address(broker);
  {
    std::deque<testing::RawSocket> crowd;
    for (int i = 0; i < 100; ++i) crowd.emplace_back(protocol::Address::parse(address).port);
    CHECK(broker.logs("new connections have to wait"));
    CHECK(farewell_on(crowd.front()) == wire::CloseCause::limit);
  }
  Client client(ClientOptions{
      .brokers = {address}, .connect_timeout = lab::default_timeout, .wait_for_broker = true});
  CHECK(testing::reaches(client, client));
}

TEST_CASE("the largest message passes whole through many partial writes") {
  const testing::LoneBroker broker;
  Client client(broker.address());
  std::string payload;
  for (int i = 0; payload.size() < protocol::max_payload_size; ++i) payload += std::to_string(i);
  payload.resize(protocol::max_payload_size);
  CHECK(testing::reaches(client, client, payload));
}

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
TEST_CASE("an idle broker stays under 20 MiB") {
  testing::LoneBroker broker;
  Client client(broker.address());
  REQUIRE(testing::reaches(client, client));
  CHECK(broker.process().resident_memory() < 20 * MiB);
}
#endif
