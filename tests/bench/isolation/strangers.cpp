#include "strangers.hpp"

#include <csignal>

#include <boost/json/parse.hpp>
#include <fmt/format.h>
#include <plait/client.hpp>

#include "flood.hpp"
#include "raw_socket.hpp"

namespace plait::isolation {
namespace {

constexpr std::size_t flood_rate = 5'000'000;
/// Long enough for that rate to fill a buffer of the default size, and then be held back.
constexpr Duration flood_time = 20s;
constexpr std::size_t day = 86'400;

Fate fate_of(const Flood& flood, const Consumer& consumer) {
  const Consumer::Report report = consumer.report();
  const bool whole = report.unbroken == report.received && report.gaps == 0 && !report.cut_off;
  return {fmt::format("{:.0f} MB sent, {:.1f} received{}", flood.megabytes(),
                      static_cast<double>(report.received * flood_size) / 1e6,
                      report.cut_off ? ", cut off" : (whole ? "" : ", with holes")),
          whole};
}

Fate read_at(std::size_t pace, const Run& run) {
  const Consumer consumer(run.home(), {pace});
  Flood flood(run.origin());
  flood.run(run.scaled(flood_time), flood_rate);
  return fate_of(flood, consumer);
}

Fate die(const Run& run) {
  const Consumer consumer(run.home(), {});
  Flood flood(run.origin());
  flood.run(run.scaled(1s), flood_rate);
  run.sites.kill(run.site);
  flood.run(run.scaled(flood_time), flood_rate);
  return {fmt::format("{:.0f} MB sent", flood.megabytes())};
}

Fate pause_for(Duration length, const Run& run) {
  const std::size_t total = run.scaled(500'000'000 / flood_size);
  const Consumer consumer(run.home(), {});
  Flood flood(run.origin());
  flood.run(1min, 0, total / 10);
  consumer.signal(SIGSTOP);
  const Instant resume_at = Clock::now() + run.scaled(length);
  flood.run(run.scaled(length), 0, total);
  flood.wait_until([&] { return Clock::now() >= resume_at; }, 1min);
  consumer.signal(SIGCONT);
  flood.run(2min, 0, total);
  const auto is_over = [&] {
    const Consumer::Report report = consumer.report();
    return report.received == total || report.cut_off;
  };
  flood.wait_until(is_over, 1min);
  Fate fate = fate_of(flood, consumer);
  fate.right = consumer.report().unbroken == total;
  return fate;
}

Fate acknowledge_from_afar(const Run& run) {
  const lab::Relay way(run.home().port, {75ms}, {75ms});
  const Consumer consumer({run.dialect, way.address().port}, {.receive_maximum = 10});
  Flood flood(run.origin());
  flood.run(run.scaled(35s), flood_rate);
  Fate fate = fate_of(flood, consumer);
  fate.right = fate.right && run.sites.counter("dropped_for_client") == 0;
  return fate;
}

/// One of the filters passes each message.
Fate filter_by(std::string_view condition, const Run& run) {
  const std::size_t filters = run.scaled(10'000);
  const std::size_t messages = run.scaled(3000);
  Subscriber costly;
  for (std::size_t number = 0; number < filters; ++number)
    costly.interests.push_back(
        {std::string(flood_topic), fmt::format(fmt::runtime(condition), number)});
  std::atomic<std::size_t> received = 0;
  const auto subscriber = connect(run.home(), costly, [&](ByteView) { ++received; });
  const auto publisher = connect(run.origin());
  const Instant start = Clock::now();
  for (std::size_t sent = 0; received < messages && Clock::now() < start + 2min;) {
    while (sent < messages &&
           publisher->publish(flood_topic, fmt::format(R"({{"name":"X{}"}})", sent % filters)))
      ++sent;
    publisher->serve(0s);
    subscriber->serve(1ms);
  }
  return {fmt::format("{} of {} received in {:.1f} s", received.load(), messages,
                      protocol::to_seconds(Clock::now() - start)),
          received == messages};
}

Fate ask_for_a_millisecond(const Run& run) {
  std::vector<std::unique_ptr<Endpoint>> hasty;
  for (const char digit : {'0', '1', '2', '3'}) {
    hasty.push_back(
        connect(run.home(), {.interests = {{{bystander_topic, digit}, ""}},
                             .budget = 1ms,
                             .id = {digit},
                             .connect_properties = testing::mqtt::session_expiry(day)}));
  }
  for (const auto& each : hasty) {
    for (const Instant end = Clock::now() + run.scaled(500ms); Clock::now() < end;)
      each->serve(1ms);
  }
  hasty.clear();
  std::this_thread::sleep_for(run.scaled(3s));
  return {fmt::format("{} of its copies expired", run.sites.counter("expired"))};
}

Fate stay_away(const Run& run) {
  const std::size_t sessions = run.scaled(1000);
  const auto topic_of = [sessions](std::size_t number) {
    return fmt::format("x/{}", number % sessions);
  };
  for (std::size_t number = 0; number < sessions; ++number) {
    connect(run.home(), {.interests = {{topic_of(number), ""}},
                         .id = std::to_string(number),
                         .connect_properties = testing::mqtt::session_expiry(day)});
  }
  Flood flood(run.origin());
  flood.topic = topic_of;
  flood.run(5min, 0, sessions * 3'000'000 / flood_size);
  return {fmt::format("{:.0f} MB sent, {} messages became gaps", flood.megabytes(),
                      run.sites.counter("dropped_for_client")),
          run.sites.peak_memory() <= 1280 * MiB};
}

Fate tail(const Run& run) {
  testing::RawSocket reader(run.sites.broker(run.site).http_port());
  reader.send(
      fmt::format("GET /api/tail?pattern={} HTTP/1.1\r\nHost: localhost\r\n\r\n", flood_topic));
  if (reader.receive(12) != "HTTP/1.1 200") throw std::runtime_error("the tail was refused");
  Flood flood(run.origin());
  flood.run(run.scaled(flood_time), flood_rate);
  const double offered = protocol::to_seconds(run.scaled(flood_time)) * flood_rate / 1e6;
  return {fmt::format("{:.0f} of {:.0f} MB sent", flood.megabytes(), offered),
          flood.megabytes() > 0.95 * offered};
}

/// The summary widens as the subscriptions come, and narrows as they are swept away.
Fate come_and_go(std::size_t count, bool filtered, const Run& run) {
  count = run.scaled(count);
  Subscriber crowd;
  for (std::size_t number = 0; number < count; ++number) {
    crowd.interests.push_back(
        filtered ? routing::Interest{"x", fmt::format("n = {}", number)}
                 : routing::Interest{fmt::format("x/{}/{}", number / 15'000, number % 15'000), ""});
  }
  connect(run.home(), crowd);
  const auto is_swept = [&](const boost::json::value& status) {
    return std::ranges::all_of(status.at("brokers").as_array(), [](const auto& broker) {
      return broker.at("interests").template to_number<int>() < 10;
    });
  };
  const bool swept = lab::eventually(
      [&] {
        std::this_thread::sleep_for(250ms);
        return std::ranges::all_of(run.sites.statuses(), is_swept);
      },
      2min);
  return {fmt::format("{} subscriptions came and went", count), swept};
}

Fate keep_much_state(const Run& run) {
  Client client(run.sites.broker('a').address());
  client.create_query("large",
                      "SELECT k, COUNT(*) FROM x GROUP BY k, TUMBLE($time, INTERVAL '1' DAY)",
                      "out", {.on = "a"});
  const std::string padding(200, 'k');
  const std::size_t keys = run.scaled(400'000);
  for (std::size_t key = 0; key < keys; ++key) {
    client.publish(flood_topic, fmt::format(R"({{"k":"{}{}"}})", key, padding));
    if (key % 100 == 0) std::this_thread::sleep_for(2ms);
  }
  // A checkpoint of all of it is due by then.
  std::this_thread::sleep_for(run.scaled(30s));
  const boost::json::value query = boost::json::parse(client.list_queries()).at(0);
  return {fmt::format("{} MiB of state", query.at("state_bytes").to_number<std::size_t>() / MiB),
          query.at("state") == "running" && query.at("protected") == true};
}

}  // namespace

std::vector<Stranger> all_strangers() {
  using enum Dialect;
  using std::bind_front;
  const std::vector<Dialect> both{sdk, mqtt};
  const std::vector<System> peers{System::nats, System::mosquitto};
  const Layout narrow{lab::Shape{.rate = {1'000'000}}};
  return {
      {"slow", bind_front(read_at, 100'000), "ab", both, peers},
      {"narrow", bind_front(read_at, 0), "b", both, {System::nats}, narrow, 'c'},
      {"dead", die, "b", both, {System::nats}, {}, 'c'},
      {"pause-2", bind_front(pause_for, 2s), "ab", both, peers},
      {"pause-10", bind_front(pause_for, 10s), "ab", both, peers},
      {"pause-25", bind_front(pause_for, 25s), "ab", both, peers},
      {"afar", acknowledge_from_afar, "ab", {mqtt}, {System::mosquitto}},
      {"filters", bind_front(filter_by, "LOWER(name) = 'x{}'")},
      {"unindexed", bind_front(filter_by, "LOWER(name) LIKE '_{}'")},
      {"budget",
       ask_for_a_millisecond,
       "b",
       both,
       {},
       {lab::Shape{2ms}, "[[topic]]\npattern = '#'\ndelivery = 'timely'"}},
      {"absent",
       stay_away,
       "ab",
       {mqtt},
       {System::mosquitto},
       {.settings = "[limits]\nmemory = '1GiB'"}},
      {"tail", tail, "b", both, {}, narrow, 'c'},
      {"widening", bind_front(come_and_go, 50'000, true), "b"},
      {"million", bind_front(come_and_go, 1'000'000, false), "b"},
      {"checkpoint", keep_much_state, "a", {sdk}, {}, {.stores = true}},
  };
}

}  // namespace plait::isolation
