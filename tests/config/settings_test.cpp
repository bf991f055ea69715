#include "config/settings.hpp"

#include <tuple>

#include <doctest/doctest.h>

#include "protocol/errors.hpp"

using namespace plait;
using namespace plait::config;

namespace {

Settings parse(std::string_view text) {
  return parse_settings(text, "a.toml");
}

std::string refusal(std::string_view text) {
  try {
    parse(text);
  } catch (const protocol::InputError& error) {
    return error.what();
  }
  return "accepted";
}

auto limits_of(const NodeOptions& node) {
  return std::tuple(node.clients.connections, node.clients.subscriptions, node.clients.window,
                    node.clients.buffer, node.qos.lane_window, node.qos.destination_buffer,
                    node.qos.link_queue, node.qos.minimum_pace);
}

auto timing_of(const NodeOptions& node) {
  return std::tuple(node.overlay.down_after, node.overlay.handshake_timeout, node.overlay.join_wait,
                    node.overlay.forget_after, node.clients.stuck_after,
                    node.clients.resume_within);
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
    [timing]
    down_after = "1s"
    handshake_timeout = "2000ms"
    join_wait = 0
    forget_after = "4h"
    stuck_after = "5m"
    resume_within = "6s")");
  CHECK(limits_of(settings.node) ==
        std::tuple(1U, 2U, 3 * MiB, 4 * MiB, 5 * MiB, 6 * MiB, 7 * MiB, 8 * KiB));
  CHECK(timing_of(settings.node) == std::tuple(1s, 2s, 0s, 4h, 5min, 6s));
}

TEST_CASE("without a file a broker is alone on loopback and waits for nobody") {
  const Settings settings = standalone_settings();
  CHECK(settings.native == protocol::Address{"127.0.0.1", 7400});
  CHECK(settings.node.overlay.peers.empty());
  CHECK(settings.node.overlay.join_wait == 0s);
}

TEST_CASE("a listener that the table leaves out is off, and keys without effect are named") {
  const Settings settings =
      parse("data_dir = 'd'\nio_threads = 2\n[listen]\nmqtt = '127.0.0.1:1883'");
  CHECK_FALSE(settings.native);
  CHECK(settings.unused == std::vector<std::string>{"data_dir", "io_threads", "listen.mqtt"});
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
  const std::string peer = "[[peer]]\nname = 'b'\naddress = 'h:1'\n";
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
  };
  for (const Mistake& mistake : mistakes) {
    const std::string line = refusal(mistake.text);
    CAPTURE(line);
    CHECK(line.starts_with(mistake.start));
    CHECK(line.find(mistake.advice) != std::string::npos);
    CHECK(line.find('\n') == std::string::npos);
  }
}

TEST_CASE("a file that is too large, too deep or unreadable is refused") {
  CHECK(refusal(std::string(max_settings_size + 1, '#')) ==
        "a.toml: over the limit of 1 MiB for a settings file");
  std::string key = "a";
  for (int i = 0; i < 10'000; ++i) key += ".a";
  CHECK(refusal(key + " = 1").starts_with("a.toml:1: unknown key"));
  CHECK(refusal(key + ".a = 1") == "a.toml: over the limit of 10000 dots");
  CHECK_THROWS_AS(load_settings(PLAIT_EXAMPLES), protocol::InputError);
  CHECK_THROWS_AS(load_settings(PLAIT_EXAMPLES "/absent.toml"), protocol::InputError);
}

TEST_CASE("the example files are valid and stay on loopback") {
  std::size_t files = 0;
  for (const auto& entry : std::filesystem::directory_iterator(PLAIT_EXAMPLES)) {
    CAPTURE(entry.path());
    const Settings settings = load_settings(entry.path());
    CHECK(settings.unused.empty());
    CHECK(settings.native.value_or(protocol::Address{}).host == "127.0.0.1");
    for (const auto& peer : settings.node.overlay.peers) CHECK(peer.address.host == "127.0.0.1");
    ++files;
  }
  CHECK(files >= 4);
}

TEST_CASE("the example of the defaults has the defaults") {
  const Settings example = load_settings(PLAIT_EXAMPLES "/defaults.toml");
  CHECK(limits_of(example.node) == limits_of(NodeOptions{}));
  CHECK(timing_of(example.node) == timing_of(NodeOptions{}));
}
