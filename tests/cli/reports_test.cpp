#include "cli/reports.hpp"

#include <limits>

#include <doctest/doctest.h>

#include "cli/message_json.hpp"

namespace plait::cli {
namespace {

TEST_CASE("status as tables, with another broker's text made harmless") {
  CHECK(status_report(R"({"name":"uk","version":"1.2","uptime_s":3725.5,"ready":true,
    "brokers":[{"name":"uk","site":"eu","reachable":true,"latency_ms":0,"interests":2},
               {"name":"il","site":"\u001b[2J","reachable":false,"latency_ms":null,"interests":0}],
    "links":[{"from":"uk","to":"il","state":"up","rtt_ms":20.54,"held_down":true,
              "bytes_sent":1536,"bytes_received":12,"queued_bytes":0},
             {"from":"il","to":"uk","state":"down","rtt_ms":null,"held_down":false}],
    "memory_bytes":2048,"memory_limit_bytes":1073741824,
    "holding_back":[{"client":"meter","address":"[::1]:50412","topic":"t",
                     "backlog_bytes":2048,"for_s":5}],
    "clients":1,"subscriptions":2,"counters":{"published":9,"dropped":0}})") ==
        R"(uk: ready, up 1:02:05, version 1.2
clients: 1, subscriptions: 2
memory: 2.0 KiB of 1.0 GiB

BROKER  SITE     REACHABLE  LATENCY  INTERESTS
uk      eu       yes        0.0 ms   2
il      \x1b[2J  no         -        0

FROM  TO  STATE           ROUND TRIP  SENT     RECEIVED  QUEUED
uk    il  up (held down)  20.5 ms     1.5 KiB  12 B      0 B
il    uk  down            -           -        -         -

HOLDING BACK PUBLISHERS  ADDRESS      TOPIC  BEHIND BY  FOR
client meter             [::1]:50412  t      2.0 KiB    0:00:05

COUNTER    VALUE
published  9
)");
}

TEST_CASE("a route shows each hop and the reason") {
  CHECK(route_report(R"({"topic":"a/b","from":"uk","to":"il","pattern":"a/#","routing":"best",
    "delivery":"reliable","reachable":true,"reason":"It is the fastest path.",
    "paths":[{"brokers":["uk","fr","il"],"latency_ms":32,
      "hops":[{"from":"uk","to":"fr","latency_ms":5.5,"state":"up"},
              {"from":"fr","to":"il","latency_ms":26.5,"state":"suspect"}]}]})") ==
        R"(a/b from uk to il
routing: best, delivery: reliable (set for a/#)

uk -> fr -> il, 32.0 ms
  uk -> fr  5.5 ms   up
  fr -> il  26.5 ms  suspect

It is the fastest path.
)");
}

TEST_CASE("any payload and any attribute is valid JSON") {
  CHECK(payload_member("é\n\"") == R"("payload":"é\n\"")");
  CHECK(payload_member({"\0", 1}) == R"("payload":"\u0000")");
  CHECK(payload_member("\xFF") == R"("payload_base64":"/w==")");
  CHECK(payload_member("\xFF\xFE") == R"("payload_base64":"//4=")");
  CHECK(payload_member("\xFF\xFE\x01") == R"("payload_base64":"//4B")");
  CHECK(value_json(3.0) == "3.0");
  CHECK(value_json(std::int64_t{9007199254740993}) == "9007199254740993");
  CHECK(value_json(std::numeric_limits<double>::infinity()) == "null");
}

}  // namespace
}  // namespace plait::cli
