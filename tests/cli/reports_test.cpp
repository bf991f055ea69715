#include "cli/reports.hpp"

#include <limits>

#include <doctest/doctest.h>

#include "cli/message_json.hpp"

namespace plait::cli {
namespace {

TEST_CASE("status lists a few of a hub's edges, and counts the rest") {
  const std::string report = status_report(R"({"edges":{"serving":999,"standby":0,"away":1,
    "list":[{"name":"oslo","state":"away","away_s":61,"backlog_bytes":2048}]}})");
  CHECK(report.ends_with(R"(
edges: 999 served, 0 on standby, 1 away
EDGE  STATE             ROUND TRIP  TRANSPORT  LOSS  SENT  RECEIVED  WAITING
oslo  away for 0:01:01  -           -          -     -     -         2.0 KiB
and 999 more; --edges lists all
)"));
}

TEST_CASE("status as tables, with another broker's text made harmless") {
  CHECK(status_report(R"({"name":"uk","version":"1.2","uptime_s":3725.5,"ready":true,
    "brokers":[{"name":"uk","site":"eu","reachable":true,"latency_ms":0,"interests":2},
               {"name":"il","site":"\u001b[2J","reachable":false,"latency_ms":null,"interests":0}],
    "links":[{"from":"uk","to":"il","state":"up","rtt_ms":20.54,"held_down":true,
              "bytes_sent":1536,"bytes_received":12,"queued_bytes":0,"fallen_back":true,
              "transport":"tcp","loss":0,"bandwidth_bps":null,"repair_share":0},
             {"from":"fr","to":"uk","state":"up","rtt_ms":11,"held_down":false,
              "transport":"datagram","loss":0.021,"bandwidth_bps":9640000,"repair_share":0.2},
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

FROM  TO  STATE           ROUND TRIP  TRANSPORT       LOSS  BANDWIDTH   REPAIR  SENT     RECEIVED  QUEUED
uk    il  up (held down)  20.5 ms     tcp (fallback)  0.0%  -           0.0%    1.5 KiB  12 B      0 B
fr    uk  up              11.0 ms     datagram        2.1%  9.6 Mbit/s  20.0%   -        -         -
il    uk  down            -           -               -     -           -       -        -         -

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

TEST_CASE("a coded route shows its stripes, and what each hop has measured") {
  const auto report = [](int stripes) {
    return route_report(R"({"topic":"t","from":"a","to":"b","routing":"coded","stripes":)" +
                        std::to_string(stripes) + R"(,"delivery":"reliable","reason":"Why.",
    "paths":[{"role":"first","brokers":["a","b"],"latency_ms":5,
      "hops":[{"from":"a","to":"b","latency_ms":5,"state":"up","share_ms":50,
               "transport":"datagram","loss":0.05,"bandwidth_bps":2500000000,"repair_share":0.25}]},
             {"role":"stripe","brokers":["a","c","b"],"latency_ms":8,
      "hops":[{"from":"a","to":"c","latency_ms":4,"state":"up",
               "transport":"tcp","loss":0,"bandwidth_bps":64000,"repair_share":0},
              {"from":"c","to":"b","latency_ms":4,"state":"up",
               "transport":"datagram","loss":0,"bandwidth_bps":null,"repair_share":0}]}]})");
  };
  CHECK(report(1) == R"(t from a to b
routing: coded, delivery: reliable (the defaults)
stripes: 1, and their parity

a -> b, 5.0 ms
  a -> b  5.0 ms  up  share 50.0 ms  datagram  loss 5.0%  repair 25.0%  2.5 Gbit/s

a -> c -> b, 8.0 ms (stripe)
  a -> c  4.0 ms  up  tcp       loss 0.0%  repair 0.0%  64.0 kbit/s
  c -> b  4.0 ms  up  datagram  loss 0.0%  repair 0.0%

Why.
)");
  CHECK(report(2).find("\nstripes: 2, without parity\n") != std::string::npos);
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
