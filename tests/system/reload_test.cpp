// What SIGHUP changes in a running broker, and what it leaves alone.
#include <atomic>

#include <doctest/doctest.h>

#include "secured.hpp"

using namespace plait;

namespace {

/// A client that counts how often it lost its connection.
struct Watched {
  explicit Watched(ClientOptions options) : client(counting(std::move(options))) {}

  ClientOptions counting(ClientOptions options) {
    options.on_connection = [this](const ConnectionEvent& event) {
      losses += event.connected ? 0 : 1;
    };
    return options;
  }
  bool is_cut_off() {
    return lab::eventually([this] { return losses > 0; });
  }

  std::atomic<int> losses = 0;
  Client client;
};

}  // namespace

TEST_CASE("every listener shows a replaced certificate, and connections stay up") {
  testing::Authority ca;
  testing::LoneBroker broker(ca.add_broker("solo"));
  lab::BrokerProcess near(PLAIT_EXECUTABLE, "near");
  near.add_settings(ca.add_broker("near"));
  near.add_peer("solo", {"127.0.0.1", broker.port()});
  near.start();
  Watched here(testing::login_at(broker, ca.add_client("sensor")));
  Watched there(testing::login_at(near, ca.add_client("dashboard")));
  REQUIRE(testing::comes_to_know(here.client, "near"));
  REQUIRE(testing::reaches(here.client, there.client));

  ca.add_broker("solo");
  ca.add_broker("near");
  const std::size_t logged = near.process().errors().size();
  REQUIRE(broker.reload());
  REQUIRE(near.reload());
  for (const std::uint16_t port : {broker.port(), broker.mqtt_port(), broker.http_port()}) {
    CHECK(testing::mentions(testing::tls_exchange(port, "", {}).output, ca.certificate("solo")));
  }
  CHECK(testing::reaches(here.client, there.client));
  CHECK(here.losses + there.losses == 0);
  CHECK_FALSE(testing::mentions(near.process().errors().substr(logged), "solo"));
}

TEST_CASE("a revoked certificate loses its connection at once, and gets no other") {
  testing::Authority ca;
  testing::LoneBroker broker(ca.add_broker("solo") + std::string(testing::allow_all));
  lab::BrokerProcess near(PLAIT_EXECUTABLE, "near");
  near.add_settings(ca.add_broker("near"));
  near.add_peer("solo", {"127.0.0.1", broker.port()});
  near.start();
  const ClientOptions stolen = testing::login_at(broker, ca.add_client("sensor"));
  Watched thief(stolen);
  Watched bystander(testing::login_at(broker, ca.add_client("dashboard")));
  REQUIRE(testing::comes_to_know(bystander.client, "near"));
  // There is no session to resume.
  for (const char* version : {"-tls1_2", "-tls1_3"}) {
    testing::tls_exchange(broker.http_port(), "GET /healthz HTTP/1.1\r\n\r\n",
                          {"-ign_eof", version, "-sess_out", ca.file("session")});
    CHECK_FALSE(std::filesystem::exists(ca.file("session")));
  }

  ca.revoke({"sensor", "near"});
  REQUIRE(broker.reload());
  CHECK(thief.is_cut_off());
  CHECK_FALSE(testing::gets_in(stolen));
  CHECK(broker.process().logs(R"(closed a connection: the certificate of "near" is revoked)"));
  CHECK(near.process().logs("certificate revoked"));
  CHECK(testing::reaches(bystander.client, bystander.client));
  CHECK(bystander.losses == 0);
}

TEST_CASE("a connection ends with the trust in its CA") {
  testing::Authority before;
  testing::Authority after;
  testing::LoneBroker broker(before.add_broker("solo"));
  Watched old(testing::login_at(broker, before.add_client("sensor")));
  broker.clear_settings();
  broker.add_settings(after.add_broker("solo"));
  REQUIRE(broker.reload());
  CHECK(old.is_cut_off());
  CHECK(testing::gets_in(testing::login_at(broker, after.add_client("sensor"))));
}

TEST_CASE("users, peers, topic policies and the log level change without a restart") {
  testing::LoneBroker broker(testing::user_table("dashboard", "first") +
                             std::string(testing::allow_all));
  Watched old(testing::login_at(broker, std::nullopt, "dashboard", "first"));
  lab::BrokerProcess far(PLAIT_EXECUTABLE, "far");
  far.start();

  broker.clear_settings();
  broker.add_top_settings("insecure = true\nlog_level = 'debug'");
  broker.add_settings(testing::user_table("dashboard", "second") + std::string(testing::allow_all));
  broker.add_settings("[[topic]]\npattern = 'fresh/#'\n[limits]\nconnections = 1");
  broker.add_peer("far", {"127.0.0.1", far.port()});
  REQUIRE(broker.reload());
  CHECK(broker.process().logs("wait for a restart: [limits], [timing]"));
  CHECK(old.is_cut_off());
  CHECK_FALSE(testing::gets_in(testing::login_at(broker, std::nullopt, "dashboard", "first")));
  Client client(testing::login_at(broker, std::nullopt, "dashboard", "second"));
  CHECK(testing::comes_to_know(client, "far"));
  CHECK(testing::mentions(client.request("topic list"), "fresh/#"));
  CHECK(broker.process().logs(" debug: "));
}

TEST_CASE("a bad file changes nothing, and the log says why") {
  testing::Authority ca;
  testing::LoneBroker broker(ca.add_broker("solo") + std::string(testing::allow_all));
  const TlsOptions server_only{.ca = ca.file("ca.pem")};
  Watched sensor(testing::login_at(broker, ca.add_client("sensor")));
  broker.add_settings(testing::user_table("dashboard", "open sesame"));
  std::string cause;
  SUBCASE("a password in the clear") {
    broker.add_settings("[[user]]\nname = 'operator'\npassword = shut sesame");
    cause = "not valid TOML";
  }
  SUBCASE("a certificate that has expired") {
    ca.add_broker("solo", testing::days_from_now(-9, -1));
    cause = "expired on";
  }
  CHECK_FALSE(broker.reload());
  CHECK(broker.process().logs(cause));
  CHECK_FALSE(testing::gets_in(testing::login_at(broker, server_only, "dashboard", "open sesame")));
  CHECK(testing::gets_in(testing::login_at(broker, ca.add_client("operator"))));
  CHECK(testing::reaches(sensor.client, sensor.client));
  CHECK(sensor.losses == 0);
  CHECK_FALSE(testing::mentions(broker.process().errors(), "sesame"));
}
