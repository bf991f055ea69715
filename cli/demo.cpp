#include "lab/demo.hpp"

#include <cmath>
#include <sstream>

#include <fmt/ranges.h>

#include "cli/command.hpp"
#include "cli/output.hpp"
#include "cli/reports.hpp"
#include "cli/stop_signal.hpp"
#include "lab/feed.hpp"
#include "lab/five_sites.hpp"
#include "lab/overload.hpp"
#include "protocol/base/text.hpp"

namespace plait::cli {
namespace {

/// One act with all well, and one for each fault.
constexpr int acts = 4;
constexpr int records_per_act = 3000;
/// Records published between two checks for a stop signal.
constexpr int records_per_step = 100;

using DemoResults = std::vector<lab::Demo::Result>;

/// Writes a line. Throws std::runtime_error once nobody reads.
template <class... Args>
void narrate(fmt::format_string<Args...> format, Args&&... args) {
  if (!write_output(fmt::format(format, std::forward<Args>(args)...) + '\n')) {
    throw std::runtime_error("stopped before the end");
  }
}

void check_not_stopped() {
  if (stop_requested()) throw std::runtime_error("stopped before the end");
}

lab::DemoFeed feed_from(const Arguments& arguments) {
  constexpr int most = acts * records_per_act;
  const std::vector<std::string> records = arguments.has("feed")
                                               ? lab::read_feed(arguments.text("feed"), most, tell)
                                               : lab::generate_flights(most, 1);
  return arguments.parsed(
      "where", [&](const std::string& filter) { return lab::DemoFeed(records, filter); });
}

void introduce(const lab::DemoFeed& feed, const Arguments& arguments) {
  narrate("Feed: {} records, {}; {} pass the filter {}", feed.size(),
          arguments.has("feed") ? "from the start of the file" : "made-up aircraft positions",
          feed.wanted(feed.size()).size(), protocol::printable(feed.filter()));
  Cells rows;
  for (const lab::Topology::Link& link : lab::five_sites().links) {
    rows.push_back(
        {"", link.from + " - " + link.to,
         fmt::format("{:5.1f} ms", protocol::to_millis(link.forward.delay + link.backward.delay))});
  }
  narrate("\nStarting five brokers on loopback, with these round trips between them:\n\n{}",
          aligned(rows));
  narrate("Source: {}\n", lab::five_sites_source);
}

void publish_part(lab::Demo& demo, int count) {
  for (int done = 0; done < count; done += records_per_step) {
    check_not_stopped();
    demo.publish(records_per_step);
  }
}

void show_paths(const DemoResults& results) {
  const auto millis = [](Duration time) {
    return fmt::format("{:6.1f} ms", protocol::to_millis(time));
  };
  Cells rows{{"", "ROUTING", "ON TIME", "PATH", "MESSAGES", "   MEDIAN", "  SLOWEST"}};
  for (const lab::Demo::Result& result : results) {
    std::string routing(result.routing);
    // Rounded down, so that 100% means all.
    std::string on_time =
        fmt::format("{:6.1f}%", std::floor(1000 * result.punctuality.share()) / 10);
    for (const lab::PathUse& use : result.paths) {
      rows.push_back({"", std::exchange(routing, {}), std::exchange(on_time, {}),
                      fmt::to_string(fmt::join(use.path, " -> ")), fmt::format("{:8}", use.count),
                      millis(use.median), millis(use.slowest)});
    }
  }
  narrate("\n{}", aligned(rows));
}

/// The fault strikes in mid-stream.
DemoResults play_act(lab::Demo& demo, const std::function<void()>& fault) {
  publish_part(demo, records_per_act / 3);
  fault();
  publish_part(demo, records_per_act - records_per_act / 3);
  DemoResults results = demo.results();
  show_paths(results);
  return results;
}

void repair(lab::Demo& demo) {
  narrate("Repairing the link, and waiting until the brokers trust it again.\n");
  demo.repair_links();
  if (!lab::eventually([&] { return stop_requested() || demo.on_detour(); })) {
    throw std::runtime_error("the routes did not return to France in time");
  }
}

void show_verdict(const DemoResults& results) {
  bool faultless = true;
  for (const auto& [routing, paths, punctuality, wanted, audit, gaps] : results) {
    narrate("{}: {} of {} arrived; {} doubled, {} out of order, {} unwanted, {} gaps", routing,
            wanted - audit.lost, wanted, audit.doubled, audit.out_of_order, audit.unwanted, gaps);
    faultless = faultless && audit == lab::Audit{} && gaps == 0;
  }
  if (!faultless) throw std::runtime_error("the messages did not all arrive once and in order");
  narrate("Nothing was lost.");
}

void show_windows(lab::Demo& demo) {
  narrate("\n5. All the while a query has run in Israel, with its filter in the UK:\n");
  std::istringstream statement(demo.statement());
  for (std::string line; std::getline(statement, line);) narrate("  {}", protocol::printable(line));
  narrate("");
  for (const std::string& row : demo.windows()) narrate("  {}", row);
}

/// The last act: a broker is throttled, and hands subscribers to a standby.
void play_overload() {
  using lab::Overload;
  constexpr int throttled_seconds = 6;
  narrate(
      "\n6. Three more brokers. The edge gives a hot topic ({} messages of {} KiB a second) to {}\n"
      "subscribers and a cold one to {}, with a budget of {} ms. Its site has a standby.",
      Overload::hot_rate, Overload::hot_size / KiB, Overload::hot_readers, Overload::cold_readers,
      Overload::budget / 1ms);
  Overload overload(lab::own_executable());
  std::vector<int> away;
  const auto play_second = [&] {
    check_not_stopped();
    overload.publish(1s);
    away.push_back(overload.readers_away());
  };
  play_second();
  narrate("It takes {:.0f}% of a core. After a second, it is throttled to a third of that.",
          100 * overload.used());
  overload.throttle(overload.used() / 3);
  for (int second = 0; second < throttled_seconds; ++second) play_second();
  const std::string flows = Client(overload.cluster().broker("edge").address()).request("flows");
  overload.throttle(1);
  const Overload::Verdict verdict = overload.verdict();

  Cells rows{{"", "SECOND", "HOT ON TIME", "COLD ON TIME", "MOVED"}};
  for (std::size_t second = 0; second < away.size(); ++second) {
    const auto [hot, cold] = overload.punctuality(second);
    rows.push_back({"", fmt::format("{:6}", second + 1),
                    fmt::format("{:10.0f}%", std::floor(100 * hot.share())),
                    fmt::format("{:11.0f}%", std::floor(100 * cold.share())),
                    fmt::format("{:5}", away[second])});
  }
  narrate("\n{}\nThis is what `plait flows` says at the edge:\n\n{}", aligned(rows),
          flows_report(flows));
  narrate("{} of {} deliveries arrived; {} doubled, {} out of order, {} gaps",
          verdict.deliveries - verdict.audit.lost, verdict.deliveries, verdict.audit.doubled,
          verdict.audit.out_of_order, verdict.gaps);
  if (verdict.audit != lab::Audit{} || verdict.gaps > 0)
    throw std::runtime_error("the messages did not all arrive once and in order");
}

void keep_running(lab::Demo& demo) {
  demo.stop_recording();
  lab::Cluster& cluster = demo.cluster();
  cluster.broker("france").start();
  Cells rows{{"", "BROKER", "ADDRESS", "PROCESS", "DASHBOARD"}};
  for (const std::string& site : lab::five_sites().sites) {
    lab::BrokerProcess& each = cluster.broker(site);
    rows.push_back(
        {"", site, each.address(), std::to_string(each.process().pid()), each.dashboard()});
  }
  narrate("\nFrance is back, and the feed goes on.\n\n{}", aligned(rows));
  narrate(
      "Open a dashboard, or try these in another terminal. Ctrl-C here stops everything.\n\n"
      "  {0} status --broker {1}\n"
      "  {0} route flights/adaptive --to israel --broker {1}\n"
      "  {0} sub flights/adaptive --count 5 --json --broker {2}\n"
      "  {0} query run 'SELECT * FROM \"flights/adaptive\"' --count 5 --broker {2}",
      lab::own_executable().string(), cluster.broker("uk").address(),
      cluster.broker("israel").address());
  while (!stop_requested()) {
    // Publishing would come to wait, deaf to signals, for a broker that the user has ended.
    if (cluster.broker("uk").active()) demo.publish(records_per_step / 10);
    std::this_thread::sleep_for(90ms);
  }
}

Exit run_demo(const Arguments& arguments) {
  lab::DemoFeed feed = feed_from(arguments);
  catch_stop_signals();
  introduce(feed, arguments);
  lab::Demo demo(lab::own_executable(), std::move(feed));

  narrate(
      "Publishing {} records a second in the UK, on one topic for each routing mode.\n"
      "Latency is from the publisher's call to the callback of a subscriber in Israel.\n"
      "The budget is {} ms. It is chosen so that the direct link meets it too, and each\n"
      "fault is on the way through France, so a path within the budget always exists.\n\n"
      "1. All is well.",
      lab::Demo::rate, lab::Demo::budget / 1ms);
  play_act(demo, [] {});

  narrate("2. The link from France to Israel slows to {} ms each way.",
          lab::Demo::slowed_delay / 1ms);
  play_act(demo, [&] { demo.slow_link(); });
  repair(demo);

  narrate("3. The link from the UK to France is cut: it goes silent, and neither end is told.");
  play_act(demo, [&] { demo.cut_link(); });
  repair(demo);

  narrate("4. The broker in France is killed (SIGKILL).");
  show_verdict(play_act(demo, [&] { demo.cluster().broker("france").kill(); }));

  show_windows(demo);
  play_overload();

  if (arguments.has("keep")) keep_running(demo);
  return Exit::done;
}

}  // namespace

Command demo_command() {
  return {
      .name = "demo",
      .summary = "Run five sites on this machine, and hold a budget through faults",
      .details =
          "It sends aircraft positions from the UK to Israel in every routing mode, and then\n"
          "slows a link, cuts a link and kills a broker. Then it throttles a busy broker, which\n"
          "hands subscribers to a standby. It fails if a message is lost.",
      .syntax = {{},
                 {{"feed", "FILE", "Publish these records: JSON Lines, .csv or .tsv"},
                  {"where", "CONDITION", "The subscriber's filter", "lat BETWEEN 35 AND 45"},
                  {"keep", "", "Leave the brokers and the feed running until Ctrl-C"}}},
      .examples = {"plait demo --keep", "plait demo --feed ships.csv --where 'speed > 10'"},
      .run = run_demo};
}

}  // namespace plait::cli
