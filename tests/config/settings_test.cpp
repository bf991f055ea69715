#include "config/settings.hpp"

#include <tuple>

#include <doctest/doctest.h>
#include <fmt/format.h>

#include "config/reload.hpp"
#include "protocol/base/errors.hpp"

using namespace plait;
using namespace plait::config;

namespace {

void check_hash(std::string_view text) {
  if (!text.starts_with("scrypt:")) throw protocol::InputError("expected a hash");
}

Settings load(const std::filesystem::path& file) {
  return load_settings(file, check_hash);
}

Settings parse(std::string_view text, std::string_view source = "a.toml") {
  return parse_settings(text, source, check_hash);
}

std::string refusal(std::string_view text) {
  try {
    parse(text);
  } catch (const protocol::InputError& error) {
    return error.what();
  }
  return "accepted";
}

std::string hubs(int count) {
  std::string tables;
  for (int i = 1; i <= count; ++i)
    tables += fmt::format("[[peer]]\nname = 'hub{0}'\naddress = 'h:{0}'\n", i);
  return tables;
}

auto limits_of(const NodeOptions& node) {
  return std::tuple(node.clients.connections, node.clients.subscriptions, node.clients.window,
                    node.clients.buffer, node.qos.lane_window, node.qos.destination_buffer,
                    node.qos.link_queue, node.qos.minimum_pace, node.clients.handshakes,
                    node.clients.retained);
}

auto timing_of(const NodeOptions& node) {
  return std::tuple(node.overlay.down_after, node.overlay.handshake_timeout, node.overlay.join_wait,
                    node.overlay.forget_after, node.qos.stuck_after, node.clients.resume_within);
}

}  // namespace

TEST_CASE("names, peers and topics reach the options") {
  const Settings settings = parse(R"(
    name = "frankfurt"
    site = "eu-central"
    log_level = "Debug"
    [listen]
    native = "[::1]:0"
    [[peer]]
    name = "frankfurt"
    address = "127.0.0.1:7400"
    [[peer]]
    name = "tokyo"
    address = "localhost:7401"
    bandwidth = "100Mbit"
    [[topic]]
    pattern = "flights/#"
    routing = "DIRECT")");
  const overlay::Options& overlay = settings.node.overlay;
  CHECK(overlay.name == "frankfurt");
  CHECK(overlay.site == "eu-central");
  CHECK(settings.log_level == overlay::Severity::debug);
  CHECK(settings.native == protocol::Address{"::1", 0});
  REQUIRE(overlay.peers.size() == 1);
  CHECK(overlay.peers[0].name == "tokyo");
  CHECK(overlay.peers[0].address == protocol::Address{"localhost", 7401});
  CHECK(overlay.peers[0].bandwidth.bits_per_second == 100'000'000);
  REQUIRE(settings.node.qos.policies.size() == 1);
  CHECK(settings.node.qos.policies[0].pattern == "flights/#");
  CHECK(settings.node.qos.policies[0].routing == qos::RoutingMode::direct);
  CHECK(settings.unused.empty());
}

TEST_CASE("a broker is in the core and relays, unless its settings say otherwise") {
  const NodeOptions usual = parse("").node;
  CHECK((!usual.overlay.edge && usual.overlay.transit && usual.offload.enabled));
  const NodeOptions aside = parse("role = 'core'\ntransit = false").node;
  CHECK((!aside.overlay.edge && !aside.overlay.transit && aside.offload.enabled));
  const Settings edge =
      parse("name = 'a'\nrole = 'Edge'\n" + hubs(4) + "[offload]\nenabled = true");
  CHECK((edge.node.overlay.edge && !edge.node.offload.enabled));
  CHECK(edge.unused == std::vector<std::string>{"[offload] at an edge"});
}

TEST_CASE("a new role waits for a restart, and so do the peers that come with it") {
  const Settings edge = parse("name = 'a'\nrole = 'edge'\n" + hubs(1));
  const Reload next = plan_reload(edge, parse("name = 'a'\ntransit = false\n" + hubs(5)));
  CHECK(next.postponed ==
        std::vector<std::string_view>{"role", "transit", "standby and [offload]"});
  const overlay::Options& kept = next.settings.node.overlay;
  CHECK((kept.edge && kept.transit && kept.peers.size() == 1));
  const Reload more = plan_reload(edge, parse("name = 'a'\nrole = 'edge'\n" + hubs(2)));
  CHECK(more.postponed.empty());
  CHECK(more.settings.node.overlay.peers.size() == 2);
}

TEST_CASE("each limit and time reaches its own field") {
  const Settings settings = parse(R"(
    [limits]
    connections = 1
    subscriptions = 2
    client_window = "3MiB"
    client_buffer = "4 mib"
    lane_window = "5MiB"
    destination_buffer = "6MiB"
    link_queue = "7MiB"
    minimum_pace = 8192
    handshakes = 9
    retained = "10MiB"
    [timing]
    down_after = "1s"
    handshake_timeout = "2000ms"
    join_wait = 0
    forget_after = "4h"
    stuck_after = "5m"
    resume_within = "6s")");
  CHECK(limits_of(settings.node) ==
        std::tuple(1U, 2U, 3 * MiB, 4 * MiB, 5 * MiB, 6 * MiB, 7 * MiB, 8 * KiB, 9U, 10 * MiB));
  CHECK(timing_of(settings.node) == std::tuple(1s, 2s, 0s, 4h, 5min, 6s));
}

TEST_CASE("without a file a broker is alone on loopback and waits for nobody") {
  const Settings settings = standalone_settings();
  CHECK(settings.native == protocol::Address{"127.0.0.1", 7400});
  CHECK(settings.mqtt == protocol::Address{"127.0.0.1", 1883});
  CHECK(settings.http == protocol::Address{"127.0.0.1", 7480});
  CHECK(settings.node.overlay.peers.empty());
  CHECK(settings.node.overlay.join_wait == 0s);
}

TEST_CASE("a listener that the table leaves out is off") {
  const Settings settings =
      parse("data_dir = 'd'\nio_threads = 2\n[listen]\nmqtt = '127.0.0.1:1883'");
  CHECK_FALSE(settings.native);
  CHECK(settings.io_threads == 2);
  CHECK_FALSE(settings.http);
  CHECK(settings.mqtt == protocol::Address{"127.0.0.1", 1883});
}

TEST_CASE("a file saved on Windows reads the same") {
  const Settings settings =
      parse("\xEF\xBB\xBFname = \"a\"\r\n\r\n[listen]\r\nnative = \"h:1\"\r\n");
  CHECK(settings.node.overlay.name == "a");
  CHECK(settings.native == protocol::Address{"h", 1});
}

TEST_CASE("a mistake gets one line with its place, its cause and a way out") {
  struct Mistake {
    std::string text;
    std::string start;
    std::string advice;
  };
  const std::string named = "name = 'a'\n";
  const std::string edge = named + "role = 'edge'\n";
  const std::string peer = "[[peer]]\nname = 'b'\naddress = 'h:1'\n";
  const std::string tls = "[tls]\ncert = 'c'\nkey = 'k'\n";
  const std::string user = "[[user]]\nname = 'a'\npassword = 'scrypt:1'\n";
  const std::string rule = "[[rule]]\nusers = ['a']\n";
  const std::vector<Mistake> mistakes{
      {"\nnmae = 'a'", "a.toml:2: unknown key \"nmae\"", "did you mean \"name\"?"},
      {"[[peers]]", "a.toml:1: unknown key \"peers\"", "did you mean \"peer\"?"},
      {named + "[[peer]]\nadress = 'h:1'", "a.toml:3: unknown key", "did you mean \"address\"?"},
      {"[listen]\nname = 'a'", "a.toml:2: unknown key", "above the first table"},
      {R"("a\nb" = 1)", R"(a.toml:1: unknown key "a\nb")", "expected name, site"},
      {"name = 7", "a.toml:1: name:", "double quotes"},
      {"name = frankfurt", "a.toml:1:", "key = \"value\""},
      {"\nname: \"a\"", "a.toml:2:", "key = \"value\""},
      {"name = \"\xE9\"", "a.toml:1:", "UTF-8"},
      {"name = 'a b'", "a.toml:1: name:", "letters, digits"},
      {named + named, "a.toml:2:", "redefine"},
      {"log_level = 'warnign'", "a.toml:1: log_level:", "did you mean \"warning\"?"},
      {"io_threads = -1", "a.toml:1: io_threads:", "from 1 to 256"},
      {"listen = 'h:1'", "a.toml:1: listen:", "[listen]"},
      {"[listen]\nhttp = 'h'", "a.toml:2: listen.http:", "no port"},
      {"[listen]\nnative = 'h:1'\nhttp = 'h:1'", "a.toml:3: listen.http:", "native has that"},
      {named + "[peer]", "a.toml:2: peer:", "[[peer]]"},
      {named + "[[peer]]\nname = 'b'", "a.toml:2: peer.address:", "missing"},
      {named + "[[peer]]\nname = 'b'\naddress = 'h:0'", "a.toml:4: peer.address:", "port 0"},
      {named + peer + peer, "a.toml:6: peer.name:", "at line 2"},
      {named + peer + "bandwidth = '10MB'", "a.toml:5: peer.bandwidth:", "10Mbit"},
      {peer, "a.toml:1: name:", "needs a name"},
      {"[[topic]]\npattern = 'a/#/b'", "a.toml:2: topic.pattern:", "#"},
      {"[[topic]]\npattern = 'a'\n[[topic]]\npattern = 'a'", "a.toml:4: topic.pattern:", "line 1"},
      {"[[topic]]\npattern = 'a'\nrouting = 'bset'", "a.toml:3: topic.routing:", "\"best\"?"},
      {"[[topic]]\npattern = 'a'\nbudget = 120", "a.toml:3: topic.budget:", "needs a unit"},
      {"[[topic]]\npattern = 'a'\nretention = 'soon'", "a.toml:3: topic.retention:", "soon"},
      {"[limits]\nconnections = '5'", "a.toml:2: limits.connections:", "without quotes"},
      {"[limits]\nlink_queue = '1KiB'", "a.toml:2: limits.link_queue:", "from 64KiB to 64GiB"},
      {"[limits]\nclient_buffer = '1MiB'", "a.toml:2: limits.client_buffer:", "client_window"},
      {"[timing]\ndown_after = '1ms'", "a.toml:2: timing.down_after:", "from 500ms to 10m"},
      {"insecure = 'true'", "a.toml:1: insecure:", "without quotes"},
      {"[offload]\nadvertise = '0.0.0.0:7400'", "a.toml:2: offload.advertise:", "can dial"},
      {"[offload]\nthreshold = 17", "a.toml:2: offload.threshold:", "16"},
      {"standby = true\n[offload]\nenabled = false", "a.toml:3: offload.enabled:", "standby"},
      {"role = 'egde'", "a.toml:1: role:", "did you mean \"edge\"?"},
      {"role = 'hub'", "a.toml:1: role:", "core"},
      {"transit = 'no'", "a.toml:1: transit:", "without quotes"},
      {"role = 'edge'", "a.toml:1: role:", "needs a name"},
      {"role = 'edge'\n" + peer, "a.toml:1: name:", "needs a name"},
      {"role = 'edge'\nname = 'anonymous'\n" + peer, "a.toml:2: name:", "anonymous"},
      {edge, "a.toml:2: role:", "[[peer]]"},
      {edge + "[[peer]]\nname = 'a'\naddress = 'h:1'", "a.toml:2: role:", "has none"},
      {edge + hubs(5), "a.toml:3: peer:", "at most 4 hubs"},
      {edge + "transit = false\n" + peer, "a.toml:3: transit:", "never relays"},
      {edge + "standby = true\n" + peer, "a.toml:3: standby:", "an edge"},
      {"[tls]\ncert = 'c'", "a.toml:1: tls.key:", "missing"},
      {tls + "plain = ['mqt']", "a.toml:4: tls.plain:", "\"mqtt\"?"},
      {tls + "brokers = [1]", "a.toml:4: tls.brokers:", "list of texts"},
      {"[http]\norigins = ['example.com']", "a.toml:2: http.origins:", "scheme"},
      {"[[user]]\nname = 'a'", "a.toml:1: user.password:", "certificate"},
      {user + user, "a.toml:5: user.name:", "line 1"},
      {"[[rule]]\nallow = ['admin']\npattern = '#'", "a.toml:1: rule.users:", "[\"*\"]"},
      {rule + "pattern = '#'", "a.toml:1: rule.allow:", "publish"},
      {rule + "allow = ['admin']", "a.toml:1: rule.pattern:", "missing"},
      {rule + "allow = ['pubish']", "a.toml:3: rule.allow:", "\"publish\"?"},
      {rule + "allow = ['admin']\ndeny = ['admin']", "a.toml:4: rule.deny:", "two rules"},
      {rule + "deny = ['admin']\npattern = 'a-{user}'", "a.toml:4: rule.pattern:", "whole level"},
  };
  for (const Mistake& mistake : mistakes) {
    const std::string line = refusal(mistake.text);
    CAPTURE(line);
    CHECK(line.starts_with(mistake.start));
    CHECK(line.find(mistake.advice) != std::string::npos);
    CHECK(line.find('\n') == std::string::npos);
  }
}

TEST_CASE("certificates, origins, users and rules reach the options") {
  const Settings settings = parse(R"(
    anonymous = true
    [tls]
    ca = "/pki/ca.pem"
    cert = "certs/a.pem"
    key = "a.key"
    brokers = []
    plain = ["MQTT"]
    [http]
    origins = ["HTTPS://Example.com:443/", "http://example.com:8080"]
    [[user]]
    name = "dashboard"
    password = "scrypt:1"
    [[rule]]
    users = "*"
    deny = ["publish", "admin"]
    pattern = "home/{user}/#")",
                                  "etc/a.toml");
  CHECK(settings.tls->ca == "/pki/ca.pem");
  CHECK(settings.tls->cert == "etc/certs/a.pem");
  CHECK(settings.tls->crl.empty());
  CHECK(settings.tls->brokers == std::vector<std::string>{});
  CHECK(settings.encrypts(Service::http));
  CHECK_FALSE(settings.encrypts(Service::mqtt));
  CHECK(settings.origins ==
        std::vector<std::string>{"https://example.com", "http://example.com:8080"});
  const Access& access = settings.node.access;
  CHECK(access.anonymous);
  CHECK(access.passwords.at("dashboard") == "scrypt:1");
  REQUIRE(access.rules.size() == 1);
  CHECK(access.rules[0].users == std::vector<std::string>{"*"});
  CHECK_FALSE(access.rules[0].allow);
  CHECK(access.rules[0].actions == std::set{Action::publish, Action::admin});
  CHECK(access.rules[0].pattern == "home/{user}/#");
}

TEST_CASE("links need a certificate under TLS, and wherever clients have to log in") {
  const auto needs = [](const std::string& text) {
    return parse(text).node.access.links_need_certificate;
  };
  const std::string user = "[[user]]\nname = 'a'\npassword = 'scrypt:1'\n";
  CHECK_FALSE(needs(""));
  CHECK(needs(user));
  CHECK_FALSE(needs("insecure = true\n" + user));
  CHECK(needs("insecure = true\n[tls]\ncert = 'c'\nkey = 'k'"));
}

TEST_CASE("no error repeats a password or a key") {
  for (const std::string line :
       {"password = '9876'", "password = 9876", "password = 9876_", "pasword = 9876e999",
        "password = 98769876987698769876987", "[tls]\ncert = 'c'\nkey = '-----9876'"}) {
    const std::string error = refusal("[[user]]\nname = 'a'\n" + line);
    CAPTURE(error);
    CHECK(error.starts_with("a.toml:"));
    CHECK(error.find("9876") == std::string::npos);
  }
}

TEST_CASE("a reload names what needs a restart, and keeps it as it was") {
  const Settings running = parse("name = 'a'\n[tls]\ncert = 'c'\nkey = 'k'");
  CHECK(plan_reload(running, running).postponed.empty());
  const Reload next = plan_reload(running, parse(R"(
    name = "b"
    log_level = "debug"
    listen = {native = "127.0.0.1:1"}
    limits = {connections = 5}
    timing = {join_wait = 0})"));
  CHECK(next.postponed == std::vector<std::string_view>{"name", "[listen]", "[limits]", "[timing]",
                                                        "turning TLS off"});
  CHECK(plan_reload(running, next.settings).postponed.empty());
  CHECK(next.settings.node.access.links_need_certificate);
  CHECK(next.settings.log_level == overlay::Severity::debug);
}

TEST_CASE("a file that is too large, too deep or unreadable is refused") {
  CHECK(refusal(std::string(max_settings_size + 1, '#')) ==
        "a.toml: over the limit of 1 MiB for a settings file");
  std::string key = "a";
  for (int i = 0; i < 10'000; ++i) key += ".a";
  CHECK(refusal(key + " = 1").starts_with("a.toml:1: unknown key"));
  CHECK(refusal(key + ".a = 1") == "a.toml: over the limit of 10000 dots");
  CHECK_THROWS_AS(load(PLAIT_EXAMPLES), protocol::InputError);
  CHECK_THROWS_AS(load(PLAIT_EXAMPLES "/absent.toml"), protocol::InputError);
}

TEST_CASE("the example files are valid and stay on loopback") {
  std::size_t files = 0;
  for (const auto& entry : std::filesystem::directory_iterator(PLAIT_EXAMPLES)) {
    if (entry.path().extension() != ".toml") continue;
    CAPTURE(entry.path());
    const Settings settings = load(entry.path());
    CHECK(settings.unused.empty());
    CHECK(settings.native.value_or(protocol::Address{}).host == "127.0.0.1");
    for (const auto& peer : settings.node.overlay.peers) CHECK(peer.address.host == "127.0.0.1");
    ++files;
  }
  CHECK(files >= 4);
}

TEST_CASE("the example of the defaults has the defaults") {
  const Settings example = load(PLAIT_EXAMPLES "/defaults.toml");
  CHECK(limits_of(example.node) == limits_of(NodeOptions{}));
  CHECK(timing_of(example.node) == timing_of(NodeOptions{}));
}
