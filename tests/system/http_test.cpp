// The HTTP listener of a real broker, and the WebSocket that it carries MQTT over.
#include <doctest/doctest.h>

#include "raw_socket.hpp"
#include "secured.hpp"

using namespace plait;
using namespace std::string_literals;

namespace {

std::string upgrade_request(std::string_view headers = "Sec-WebSocket-Protocol: mqtt\r\n") {
  return fmt::format(
      "GET /mqtt HTTP/1.1\r\nHost: broker.test:7480\r\nConnection: keep-alive, Upgrade\r\n"
      "Upgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
      "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n{}\r\n",
      headers);
}

std::string upgrade_from(std::string_view origin) {
  return upgrade_request(
      fmt::format("Sec-WebSocket-Protocol: chat, mqtt\r\nOrigin: {}\r\n", origin));
}

std::string response_header(testing::RawSocket& socket) {
  std::string header;
  for (Bytes byte; !header.ends_with("\r\n\r\n") && !(byte = socket.receive(1)).empty();) {
    header += byte;
  }
  return header;
}

class WebSocketClient : public testing::RawSocket {
 public:
  static constexpr char text = '\x81', close = '\x88', ping = '\x89';

  explicit WebSocketClient(std::uint16_t port) : RawSocket(port) {
    send(upgrade_request());
    const std::string header = response_header(*this);
    REQUIRE(header.starts_with("HTTP/1.1 101"));
    CHECK(testing::mentions(header, "Sec-WebSocket-Protocol: mqtt\r\n"));
  }

  /// With a mask of zeros.
  void send_frame(char first, ByteView payload) {
    Bytes frame{first};
    if (payload.size() < 126) {
      frame += static_cast<char>(0x80 | payload.size());
    } else {
      frame += {'\xFE', static_cast<char>(payload.size() >> 8), static_cast<char>(payload.size())};
    }
    send(frame + Bytes(4, '\0') + Bytes(payload));
  }
};

}  // namespace

TEST_CASE("each HTTP request gets its status") {
  const testing::LoneBroker broker("[http]\norigins = ['https://app.test']");
  const std::vector<std::pair<std::string, std::string>> cases{
      {"GET /healthz?probe=1 HTTP/1.1\r\n\r\n", "200"},
      {"HEAD /healthz HTTP/1.0\r\n\r\n", "200"},
      {"POST /healthz HTTP/1.1\r\nContent-Length: 2\r\n\r\nhi", "405"},
      {"GET /other HTTP/1.1\r\n\r\n", "404"},
      {"GET /mqtt HTTP/1.1\r\n\r\n", "426"},
      {"\x10\x0C", "400"},
      {"GET / HTTP/1.1\r\nPadding: " + std::string(64 * KiB, 'x'), "431"},
      {upgrade_request(""), "400"},
      {upgrade_from("http://localhost:3000"), "101"},
      {upgrade_from("http://[::1]:3000"), "101"},
      {upgrade_from("https://app.test"), "101"},
      {upgrade_from("https://app.test:8443"), "403"},
      {upgrade_from("http://127.0.0.1.other.test"), "403"},
      {upgrade_from("https://broker.test:7480"), "403"},
      {upgrade_from("null"), "403"}};
  for (const auto& each : cases) {
    CAPTURE(each.first.substr(0, 300));
    testing::RawSocket socket(broker.http_port());
    socket.send(each.first);
    CHECK(response_header(socket).substr(0, 12) == "HTTP/1.1 " + each.second);
  }
}

TEST_CASE("under TLS a page of the broker's own host may connect, and no other") {
  testing::Authority ca;
  const testing::LoneBroker broker(ca.add_broker("solo"), "handshake_timeout = '2s'");
  const auto answer = [&](const std::string& request) {
    return testing::tls_exchange(broker.http_port(), request, {"-quiet"}).output;
  };
  CHECK(answer("GET /healthz HTTP/1.1\r\n\r\n").ends_with("\r\n\r\nok\n"));
  CHECK(answer(upgrade_from("https://other.test")).starts_with("HTTP/1.1 403"));
  CHECK(answer(upgrade_from("https://broker.test:7480")).starts_with("HTTP/1.1 101"));
}

TEST_CASE("an unfinished HTTP request times out") {
  const testing::LoneBroker broker("", "handshake_timeout = '200ms'");
  testing::RawSocket socket(broker.http_port());
  socket.send("GET /healthz HT");
  CHECK(socket.receive().empty());
}

TEST_CASE("a WebSocket answers pings and closes, and takes no text") {
  const testing::LoneBroker broker;
  WebSocketClient socket(broker.http_port());
  for (int i = 0; i < 200; ++i) socket.send_frame(WebSocketClient::ping, "hi");
  for (int i = 0; i < 200; ++i) REQUIRE(socket.receive(4) == "\x8A\x02hi");
  SUBCASE("a close") {
    socket.send_frame(WebSocketClient::close, "\x03\xE8");
    CHECK(socket.receive() == "\x88\x02\x03\xE8");
  }
  SUBCASE("text") {
    socket.send_frame(WebSocketClient::text, "hello");
    CHECK(socket.receive() == "\x88\x02\x03\xEB");
  }
}
