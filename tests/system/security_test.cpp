// Real brokers with TLS and passwords: whom they let in, and whom they refuse and why.
#include <deque>

#include <boost/algorithm/string/replace.hpp>
#include <doctest/doctest.h>

#include "manual.hpp"
#include "protocol/wire/frame.hpp"
#include "raw_socket.hpp"
#include "secured.hpp"

using namespace plait;
using testing::gets_in;
using testing::login_at;
using testing::mentions;

namespace {

/// What `plait broker --check` says, which opens no port.
lab::Outcome checked(const std::string& settings) {
  lab::TempDir folder;
  return lab::run(
      testing::plait_command({"broker", "--check", "--config", folder.write("a.toml", settings)}));
}

void check_refused(const std::string& settings, std::string_view cause) {
  const lab::Outcome outcome = checked(settings);
  CAPTURE(outcome.errors);
  CHECK(outcome.status == 2);
  CHECK(mentions(outcome.errors, cause));
}

}  // namespace

TEST_CASE("three brokers link over TLS, and carry a large message between users of both kinds") {
  testing::Authority ca;
  lab::Cluster cluster(PLAIT_EXECUTABLE, testing::chain(), testing::allow_all);
  cluster.broker("c").add_settings(testing::user_table("dashboard", "open sesame"));
  for (const char* site : {"c", "b", "a"}) {
    cluster.broker(site).add_settings(ca.add_broker(site) + "brokers = ['a', 'b', 'c']");
    cluster.broker(site).start();
  }
  Client sensor(login_at(cluster.broker("a"), ca.add_client("sensor")));
  Client dashboard(login_at(cluster.broker("c"), TlsOptions{.ca = ca.file("ca.pem")}, "dashboard",
                            "open sesame"));
  REQUIRE(testing::comes_to_know(sensor, "c"));
  REQUIRE(testing::comes_to_know(dashboard, "a"));
  std::string payload;
  for (int i = 0; payload.size() < 6 * MiB; ++i) payload += std::to_string(i);
  CHECK(testing::reaches(sensor, dashboard, payload));
  CHECK(cluster.broker("b").stop() == 0);
}

TEST_CASE("a client that proves nothing is refused, and the log has the cause and no secret") {
  testing::Authority ca;
  testing::LoneBroker broker(ca.add_broker("solo") +
                             testing::user_table("dashboard", "open sesame") +
                             std::string(testing::allow_all));
  lab::Process& process = broker.process();
  const TlsOptions server_only{.ca = ca.file("ca.pem")};

  testing::Authority other;
  TlsOptions foreign = other.add_client("stranger");
  foreign.ca = server_only.ca;
  CHECK_FALSE(gets_in(login_at(broker, foreign)));
  CHECK(process.logs(R"("stranger" is from an unknown CA)"));
  CHECK_FALSE(gets_in(login_at(broker, ca.add_client("late", testing::days_from_now(-9, -1)))));
  CHECK(process.logs(R"("late", or that of its CA, has expired)"));
  CHECK_FALSE(gets_in(login_at(broker, std::nullopt, "dashboard", "open sesame")));
  CHECK(process.logs("at the native listener: the TLS handshake failed: the other end sent plain"));
  CHECK_FALSE(gets_in(login_at(broker, server_only)));
  CHECK_FALSE(gets_in(login_at(broker, server_only, "nobody", "open sesame")));

  // The second time the password is remembered, and that lets no other in.
  for (int round = 0; round < 2; ++round) {
    CHECK(gets_in(login_at(broker, server_only, "dashboard", "open sesame")));
    CHECK_FALSE(gets_in(login_at(broker, server_only, "dashboard", "shut sesame")));
  }
  CHECK(process.logs("wrong user name or password"));
  CHECK_FALSE(mentions(process.errors(), "sesame"));
  CHECK_FALSE(mentions(process.errors(), "scrypt"));
}

TEST_CASE("a link needs a certificate from the CA for just that name") {
  testing::Authority ca;
  testing::LoneBroker far(ca.add_broker("solo") + "brokers = ['near']");
  lab::BrokerProcess near(PLAIT_EXECUTABLE, "near");
  const protocol::Address there{"127.0.0.1", far.port()};
  SUBCASE("the dialler checks the name") {
    near.add_settings(ca.add_broker("near"));
    near.add_peer("Solo", there);
    near.start();
    CHECK(near.process().logs(R"("solo" does not name the broker Solo)"));
  }
  SUBCASE("the dialler checks the CA") {
    testing::Authority other;
    near.add_settings(other.add_broker("near"));
    near.add_peer("solo", there);
    near.start();
    CHECK(near.process().logs("unknown CA"));
  }
  SUBCASE("the listener keeps to its list of names") {
    lab::BrokerProcess unlisted(PLAIT_EXECUTABLE, "unlisted");
    unlisted.add_settings(ca.add_broker("unlisted"));
    unlisted.add_peer("solo", there);
    unlisted.start();
    CHECK(far.process().logs("a link needs a broker's certificate"));
  }
  Bytes hello;
  protocol::append_frame(hello, wire::PeerHelloT{.min_version = protocol::link_version,
                                                 .max_version = protocol::link_version,
                                                 .name = "near"});
  const auto say_hello = [&](const std::string& version) {
    testing::tls_exchange(
        far.port(), hello,
        {"-ign_eof", version, "-cert", ca.file("near.pem"), "-key", ca.file("near.key")});
  };
  SUBCASE("a client's certificate cannot pose as a broker's") {
    ca.add_client("near");
    say_hello("-tls1_3");
    CHECK(far.process().logs("a link needs a broker's certificate"));
  }
  SUBCASE("TLS 1.2 is not enough") {
    ca.add_broker("near");
    say_hello("-tls1_2");
    CHECK(far.process().logs("a link needs a broker's certificate"));
  }
}

TEST_CASE("with a CA for clients, each CA vouches for its own kind alone") {
  testing::Authority brokers;
  testing::Authority clients;
  testing::LoneBroker broker(brokers.add_broker("solo") + fmt::format("client_ca = {:?}\n{}",
                                                                      clients.file("ca.pem"),
                                                                      testing::allow_all));
  TlsOptions sensor = clients.add_client("sensor");
  sensor.ca = brokers.file("ca.pem");
  CHECK(gets_in(login_at(broker, sensor)));
  CHECK_FALSE(gets_in(login_at(broker, brokers.add_client("sensor"))));

  clients.add_broker("near");
  lab::BrokerProcess near(PLAIT_EXECUTABLE, "near");
  near.add_settings(fmt::format("[tls]\nca = {:?}\ncert = {:?}\nkey = {:?}", sensor.ca,
                                clients.file("near.pem"), clients.file("near.key")));
  near.add_peer("solo", {"127.0.0.1", broker.port()});
  near.start();
  CHECK(broker.process().logs("a link needs a broker's certificate"));
}

TEST_CASE("off loopback takes TLS and authentication, or saying that it is insecure") {
  testing::Authority ca;
  const std::string tls = ca.add_broker("local");
  const std::string rule(testing::allow_all);
  const std::string open = "[listen]\nmqtt = '0.0.0.0:0'\n";
  check_refused(open, "listen.mqtt: 0.0.0.0:0 is off loopback, so it needs TLS");
  check_refused("[listen]\nhttp = '0:0'", "listen.http: 0.0.0.0:0 is off loopback");
  check_refused(open + rule, "needs TLS");
  check_refused(open + tls, "needs authentication");
  check_refused(open + tls + "plain = ['mqtt']\n" + rule, "tls.plain");
  check_refused("anonymous = true\n" + open + tls + rule, "anonymous");
  CHECK(checked(open + tls + rule).status == 0);
  CHECK(checked("insecure = true\n" + open).status == 0);
  CHECK(checked("[listen]\nnative = 'localhost:0'").status == 0);

  const std::string peer = "name = 'a'\n[[peer]]\nname = 'b'\naddress = '192.0.2.1:7400'\n";
  check_refused(peer, "peer b: 192.0.2.1:7400 is off loopback");
  check_refused(peer + rule, "a link needs [tls]");
  CHECK(checked("insecure = true\n" + peer).status == 0);
}

TEST_CASE("a broker says what is wrong with its own certificate or a password") {
  testing::Authority ca;
  const std::string peer = "[[peer]]\nname = 'b'\naddress = '127.0.0.1:1'\n";
  check_refused(ca.add_broker("old", testing::days_from_now(-9, -1)), "old.pem\" expired on 20");
  check_refused("name = 'A'\n" + ca.add_broker("a") + peer, "does not name this broker");
  CHECK(checked("name = 'A'\n" + ca.tls_table("a")).status == 0);
  check_refused(ca.tls_table("absent"), "tls.cert: cannot read");

  const auto with_key = [&](const std::string& key) {
    return fmt::format("[tls]\ncert = {:?}\nkey = {:?}", ca.file("a.pem"), ca.file(key));
  };
  check_refused(with_key("old.key"), "does not match");
  check_refused(with_key("a.pem"), "holds no private key");
  lab::run({{"openssl", "pkey", "-in", ca.file("a.key"), "-aes128", "-passout", "pass:sesame",
             "-out", ca.file("locked.key")}});
  check_refused(with_key("locked.key"), "is encrypted");

  const std::string clear = "[[user]]\nname = 'a'\npassword = 'sesame'";
  check_refused(clear, "a.toml:3: user.password: expected the hash");
  CHECK_FALSE(mentions(checked(clear).errors, "sesame"));
  CHECK(mentions(checked(testing::user_table("a", "sesame")).errors, "no [[rule]]"));
}

TEST_CASE("stalled handshakes do not keep a client out, and failed ones do not flood the log") {
  testing::Authority ca;
  testing::LoneBroker broker(ca.add_broker("solo") + "[limits]\nhandshakes = 16",
                             "handshake_timeout = '10m'");
  std::deque<testing::RawSocket> stalled;
  for (int i = 0; i < 100; ++i) {
    testing::RawSocket plain(broker.mqtt_port());
    plain.send("GET / HTTP/1.1\r\n\r\n");
    plain.receive();
    stalled.emplace_back(broker.port()).send("\x16\x03\x01\x02");
  }
  Client client(login_at(broker, ca.add_client("sensor")));
  CHECK(testing::reaches(client, client));
  CHECK(stalled.front().receive().empty());
  CHECK(broker.process().logs("plain text"));
  CHECK(std::ranges::count(broker.process().errors(), '\n') < 90);
}

TEST_CASE("guesses that were abandoned do not delay a user") {
  const testing::LoneBroker broker(testing::user_table("dashboard", "open sesame") +
                                   std::string(testing::allow_all));
  Bytes guess;
  protocol::append_frame(guess, wire::ClientHelloT{.min_version = protocol::oldest_version,
                                                   .max_version = protocol::newest_version,
                                                   .user = "dashboard",
                                                   .password = "shut sesame"});
  // Hashing them all would take longer than a handshake may.
  for (int i = 0; i < 800; ++i) testing::RawSocket(broker.port()).send(guess);
  CHECK(gets_in(login_at(broker, std::nullopt, "dashboard", "open sesame")));
}

TEST_CASE("an outside CA with an intermediate and RSA keys works, as the manual makes it") {
  const lab::TempDir folder;
  const lab::Outcome made =
      testing::run_script(folder, testing::documented_commands("security.md", "## Outside CAs"));
  REQUIRE_MESSAGE(made.status == 0, made.errors);
  const auto file = [&](const std::string& name) { return (folder.path() / name).string(); };
  lab::Cluster cluster(PLAIT_EXECUTABLE,
                       {{"frankfurt", "tokyo"}, {{"frankfurt", "tokyo", 1ms, 1ms}}},
                       testing::allow_all);
  for (const std::string site : {"tokyo", "frankfurt"}) {
    cluster.broker(site).add_settings(fmt::format("[tls]\nca = {:?}\ncert = {:?}\nkey = {:?}",
                                                  file("root.pem"), file(site + ".pem"),
                                                  file(site + ".key")));
    cluster.broker(site).start();
  }
  Client client(login_at(cluster.broker("tokyo"), TlsOptions{.ca = file("root.pem"),
                                                             .cert = file("operator.pem"),
                                                             .key = file("operator.key")}));
  CHECK(testing::comes_to_know(client, "frankfurt"));
  for (const char* site : {"tokyo", "frankfurt"}) {
    CHECK(cluster.broker(site).reload());
    CHECK_FALSE(mentions(cluster.broker(site).process().errors(), "closed a connection"));
  }
}

TEST_CASE("the manual's commands secure three sites") {
  std::string script = testing::documented_commands("security.md", "## Three sites");
  std::deque<lab::ReservedPort> ports;
  for (const char* port : {"7400", "7401", "7402"}) {
    boost::replace_all(script, fmt::format(":{}", port),
                       fmt::format(":{}", ports.emplace_back().number()));
  }
  const lab::TempDir folder;
  const lab::Outcome outcome =
      testing::run_script(folder, "trap 'kill $(jobs -p) || true; wait' EXIT\n" + script);
  CAPTURE(outcome.errors);
  CHECK(outcome.status == 0);
  CHECK(outcome.output.ends_with("21.5\n"));
}
