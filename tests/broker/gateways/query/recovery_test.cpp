// Queries that move, split and recover on simulated brokers.
#include <boost/json/serialize.hpp>

#include "lab/sim/query_console.hpp"
#include "stored.hpp"

namespace plait::testing {
namespace {

const std::string sums_by_key =
    "SELECT k, SUM(n) AS s FROM \"t/x\" GROUP BY TUMBLE(ts, INTERVAL '1' SECOND), k";

/// Events come from a, and results go to a.
struct Recovering : Stored {
  void begin(std::initializer_list<std::string_view> links, const std::string& on,
             const std::string& sql = sums_by_key) {
    if (brokers().empty()) build(links);
    REQUIRE(converge());
    console.emplace(*this, at('a'));
    publisher = &connect('a');
    results = &subscribe('a', "out/q");
    console->create("q", sql, on);
  }
  void begin_on_five(const std::string& sql = sums_by_key) {
    if (brokers().empty()) build_five();
    begin({}, "b", sql);
  }
  void build_five() {
    build({"ab", "ac", "ad", "ae", "bc", "bd", "be", "cd", "ce", "de"});
    at('a').options.queries.capacity = 0;
  }

  /// An event every 10 ms, with times of their own.
  void stream_for(Duration length) {
    for (const Instant end = now() + length; now() < end; run_for(10ms), ++events) {
      publisher->publish(
          "t/x", fmt::format(R"({{"ts":{},"k":{},"n":{}}})", 1'700'000'000'000 + (10 * events),
                             events % 10, events));
    }
  }

  void check_exact() {
    std::map<std::pair<std::uint64_t, std::uint64_t>, std::uint64_t> sums;
    for (std::uint64_t n = 0; n < events; ++n) sums[{n / 100, n % 10}] += n;
    Texts expected;
    expected.reserve(sums.size());
    for (const auto& [group, sum] : sums)
      expected.push_back(fmt::format(R"({{"k":{},"s":{}}})", group.second, sum));
    publisher->publish("t/x", R"({"ts":1700009000000})");
    CHECK(receives(*results, expected.size()));
    run_for(1s);
    Texts got = results->payloads();
    std::ranges::sort(got);
    std::ranges::sort(expected);
    CHECK(got == expected);
    CHECK(losses() == 0);
  }

  [[nodiscard]] std::ptrdiff_t losses() const {
    return std::ranges::count(results->gaps, GapCause::query_loss, &Gap::cause);
  }
  boost::json::value shown(std::string_view member) { return console->list().at(0).at(member); }
  Broker& holder(std::string_view role) {
    return broker(std::string(shown("parts").at(0).at(role).as_string()));
  }
  std::string reason() { return std::string(shown("parts").at(0).at("reason").as_string()); }
  bool soon_protected() {
    return soon([&] { return console->all_protected(); });
  }

  std::optional<QueryConsole> console;
  Client* publisher = nullptr;
  const Inbox* results = nullptr;
  std::uint64_t events = 0;
};

}  // namespace

TEST_CASE_FIXTURE(Recovering, "a query survives the deaths of two owners in turn, exactly once") {
  begin_on_five();
  for (int death = 0; death < 2; ++death) {
    stream_for(1550ms);
    REQUIRE(console->all_protected());
    const Broker& backup = holder("backup");
    holder("broker").crash();
    const std::size_t before = results->messages.size();
    stream_for(1s);
    CHECK(results->messages.size() > before);
    CHECK(&holder("broker") == &backup);
    CHECK(reason().starts_with("it was the backup"));
  }
  at('b').start();
  stream_for(3s);
  check_exact();
}

TEST_CASE_FIXTURE(Recovering, "an owner that was only paused or cut off publishes nothing more") {
  begin_on_five();
  stream_for(1550ms);
  const auto for_each_link = [&](void (Network::*change)(const Host&, const Host&)) {
    for (const char other : {'a', 'c', 'd', 'e'}) (this->*change)(at('b'), at(other));
  };
  SUBCASE("paused") {
    at('b').pause(3s);
  }
  SUBCASE("cut off") {
    for_each_link(&Network::cut);
  }
  stream_for(3s);
  CHECK(holder("broker").name() != "b");
  for_each_link(&Network::heal);
  stream_for(3s);
  check_exact();
  CHECK(ask('b', "status").at("queries") == 0);
}

TEST_CASE_FIXTURE(Recovering,
                  "a subscriber that was cut off gets the dead owner's results from its heir") {
  build({"ab", "ac", "ad", "bc", "bd", "cd", "ae"});
  at('a').options.queries.capacity = at('e').options.queries.capacity = 0;
  begin({}, "b");
  results = &subscribe('e', "out/q");
  cut(at('a'), at('e'));
  stream_for(3s);
  at('b').crash();
  stream_for(1s);
  heal(at('a'), at('e'));
  check_exact();
}

TEST_CASE_FIXTURE(Recovering,
                  "a query without state waits for no backup, and still repeats nothing") {
  build({"ab", "bc"});
  link(at('a'), at('c'), {.delay = 200ms});
  shape(at('b'), at('c'), {.delay = 200ms});
  at('a').options.queries.capacity = 0;
  begin({}, "b", "SELECT n FROM \"t/x\" WHERE k < 5");
  REQUIRE(soon_protected());
  stream_for(1s);
  run_for(15ms);
  CHECK(results->messages.size() == 50);
  at('b').crash();
  stream_for(1s);
  REQUIRE(receives(*results, 100));
  run_for(1s);
  Texts expected;
  for (int n = 0; n < 200; ++n) {
    if (n % 10 < 5) expected.push_back(fmt::format(R"({{"n":{}}})", n));
  }
  CHECK(results->payloads() == expected);
}

TEST_CASE_FIXTURE(Recovering,
                  "of two brokers, the owner goes on alone and the backup waits for it") {
  begin({"ab"}, "b");
  stream_for(1550ms);
  SUBCASE("the owner dies") {
    at('b').crash();
    stream_for(20s);
    CHECK(shown("state") == "unreachable");
    at('b').start();
    stream_for(3s);
  }
  SUBCASE("the owner shuts down") {
    at('b').shut_down();
    stream_for(3s);
    CHECK(reason() == "b shut down");
  }
  CHECK(holder("broker").name() == "a");
  check_exact();
}

TEST_CASE_FIXTURE(Recovering, "of two brokers, the owner does without a backup that dies") {
  begin({"ab"}, "a");
  stream_for(1550ms);
  at('b').crash();
  stream_for(1s);
  CHECK(shown("protected") == false);
  check_exact();
}

TEST_CASE_FIXTURE(Recovering,
                  "an owner and a backup that die together leave a gap, and a marked window") {
  begin_on_five();
  stream_for(1550ms);
  holder("backup").crash();
  at('b').crash();
  stream_for(16s);
  CHECK(losses() > 0);
  CHECK(reason().starts_with("it started again"));
  const Texts rows = results->payloads();
  REQUIRE(rows.size() > 20);
  for (std::size_t at = 0; at < rows.size(); ++at)
    CHECK((rows[at].find("incomplete") != std::string::npos) == (at >= 10 && at < 20));
}

TEST_CASE_FIXTURE(Recovering, "a minority holds its results, and named voters decide who that is") {
  build_five();
  bool named = false;
  SUBCASE("every broker votes") {}
  SUBCASE("only a votes") {
    named = true;
    for (Broker& each : brokers()) each.options.queries.voters = {"a"};
  }
  begin_on_five();
  stream_for(1550ms);
  for (const char name : {'c', 'd', 'e'}) at(name).crash();
  stream_for(2s);
  CHECK(shown("state") == (named ? "running" : "waiting"));
  CHECK(results->messages.size() == (named ? 30 : 10));
  for (const char name : {'c', 'd', 'e'}) at(name).start();
  stream_for(4s);
  check_exact();
}

TEST_CASE_FIXTURE(Recovering,
                  "a drained broker gives up its queries and replicas, and takes none") {
  begin_on_five();
  stream_for(1550ms);
  for (const std::string_view role : {"broker", "backup"}) {
    Broker& drained = holder(role);
    QueryConsole there(*this, drained);
    there.ask("drain");
    stream_for(1s);
    const boost::json::value left = there.ask("drain");
    CHECK(left.at("units") == 0);
    CHECK(left.at("replicas") == 0);
    CHECK_THROWS_WITH(console->create("r", sums_by_key, drained.name()),
                      doctest::Contains("takes no queries"));
    CHECK(console->all_protected());
  }
  QueryConsole(*this, at('b')).ask("drain", {"undo", ""});
  run_for(100ms);
  console->create("r", sums_by_key, "b");
  check_exact();
}

TEST_CASE_FIXTURE(Recovering,
                  "a query with a result for each event is protected throughout a move") {
  begin_on_five("SELECT n, LAG(n) OVER (PARTITION BY k ORDER BY ts) AS p FROM \"t/x\"");
  stream_for(1550ms);
  connect('b').request("drain", {});
  stream_for(400ms);
  CHECK(results->messages.size() > events - 10);
  CHECK(holder("broker").name() != "b");
  CHECK(console->all_protected());
}

TEST_CASE_FIXTURE(Recovering, "a query that no other broker admits waits for its own") {
  build({"ab", "bc", "ca"});
  replace_disk('a');
  for (const char name : {'b', 'c'}) {
    at(name).options.access.anonymous = true;
    at(name).options.access.rules = {{{"anonymous"}, true, {config::Action::subscribe}, "other"}};
  }
  begin({}, "a");
  at('a').crash();
  run_for(30s);
  at('a').start();
  CHECK(soon([&] { return at('a').logged("started again with its broker"); }));
}

TEST_CASE_FIXTURE(
    Recovering,
    "windows go on when the owner was also the source, once its publishers have moved") {
  build_five();
  begin_on_five();
  bool deserted = true;
  SUBCASE("all have") {}
  SUBCASE("one has not") {
    deserted = false;
    store('b', {R"({"ts":1600000000000})"});
  }
  publisher = &add_client({&at('b'), &at('a')});
  stream_for(1550ms);
  run_for(50ms);
  at('b').crash();
  stream_for(1s);
  CHECK(results->messages.size() == (deserted ? 20 : 11));
  CHECK(shown("waiting_for").as_array().empty() == deserted);
  if (deserted) check_exact();
}

TEST_CASE_FIXTURE(Recovering, "a query that is far behind from the start is still split") {
  build_five();
  for (Broker& each : brokers()) each.row_time = 8ms;
  begin({}, "");
  stream_for(60s);
  CHECK(shown("parts").as_array().size() > 2);
  check_exact();
}

TEST_CASE_FIXTURE(Recovering, "a query that waits for a slow subscriber is no straggler") {
  defaults.clients.window = defaults.clients.buffer = 64 * KiB;
  defaults.qos.lane_window = defaults.qos.destination_buffer = 64 * KiB;
  begin_on_five("SELECT LAG(x) OVER (PARTITION BY k) AS x FROM \"t/x\"");
  Client& slow = connect('c');
  subscribe(slow, "out/q");
  slow.set_pace(50'000);
  REQUIRE(soon_protected());
  for (int count = 0; count < 600; ++count, run_for(10ms))
    publisher->publish("t/x", fmt::format(R"({{"k":1,"x":"{:10000}"}})", count));
  run_for(10s);
  CHECK(results->messages.size() < 300);
  CHECK(reason() == "it was asked to start there");
  CHECK(std::ranges::none_of(brokers(), [](Broker& each) {
    return each.name() != "a" && each.name() != "b" && each.status().counters.at("published") > 0;
  }));
}

TEST_CASE_FIXTURE(Recovering, "a successor that dies at once loses nothing") {
  begin_on_five();
  stream_for(1550ms);
  Broker& heir = holder("backup");
  connect('b').request("drain", {});
  REQUIRE(run_until([&] { return heir.logged("runs here now"); }));
  heir.crash();
  stream_for(2s);
  check_exact();
}

TEST_CASE_FIXTURE(Recovering, "a query moves to its input by itself, says why, and stays") {
  build({"ab", "bc"}, {.delay = 20ms});
  REQUIRE(converge());
  console.emplace(*this, at('c'));
  publisher = &connect('a');
  results = &subscribe('c', "out/q");
  console->create("q", sums_by_key);
  CHECK(holder("broker").name() == "c");
  stream_for(8s);
  CHECK(holder("broker").name() == "a");
  CHECK(reason().find("input comes from a") != std::string::npos);
  const boost::json::value epoch = shown("parts").at(0).at("epoch");
  stream_for(70s);
  CHECK(shown("parts").at(0).at("epoch") == epoch);
  check_exact();
}

TEST_CASE_FIXTURE(Recovering, "a heavy keyed query spreads its partitions over several brokers") {
  build_five();
  for (Broker& each : brokers()) each.row_time = 3ms;
  begin({}, "");
  stream_for(12s);
  CHECK(shown("parts").as_array().size() > 1);
  CHECK(shown("brokers").as_array().size() > 1);
  REQUIRE(soon_protected());
  holder("broker").crash();
  stream_for(2s);
  check_exact();
  CHECK(shown("rows_in") == events + 1);
}

TEST_CASE_FIXTURE(Recovering,
                  "backups are spread evenly, and only over brokers that admit the user") {
  build_five();
  at('e').options.access.anonymous = true;
  at('e').options.access.rules = {{{"anonymous"}, true, {config::Action::subscribe}, "other"}};
  begin_on_five();
  for (int number = 1; number < 8; ++number)
    console->create(fmt::format("q{}", number), sums_by_key, "b");
  run_for(5s);
  std::map<std::string, int> backups;
  for (const boost::json::value& query : console->list())
    ++backups[std::string(query.at("parts").at(0).at("backup").as_string())];
  CHECK(backups == std::map<std::string, int>{{"c", 4}, {"d", 4}});
}

TEST_CASE_FIXTURE(Recovering,
                  "a checkpoint sends the backup what has changed, and input is not sent twice") {
  begin_on_five("SELECT k, SUM(n) AS s FROM \"t/x\" GROUP BY TUMBLE(ts, INTERVAL '1' HOUR), k");
  const Broker& backup = holder("backup");
  const auto sent_while = [&](int first, int end, std::size_t padding) {
    const std::uint64_t before = channel(at('b'), backup).traffic.bytes();
    for (int key = first; key < end; ++key)
      publisher->publish("t/x",
                         fmt::format(R"({{"ts":1,"k":{},"n":1,"pad":"{:{}}"}})", key, "", padding));
    run_for(3s);
    return channel(at('b'), backup).traffic.bytes() - before;
  };
  const std::uint64_t whole = sent_while(0, 20'000, 1);
  CHECK(whole > 20'000 * 30);
  CHECK(sent_while(7, 10, 1 * MiB) < whole / 20);
}

TEST_CASE_FIXTURE(Recovering,
                  "results on a durable topic are read once, though two logs hold them") {
  build_five();
  for (const char name : std::string_view("abcde")) {
    replace_disk(name);
    at(name).options.qos.policies = {{.pattern = "#", .delivery = qos::Delivery::durable}};
  }
  begin_on_five();
  stream_for(2100ms);
  at('b').crash();
  stream_for(2s);
  at('b').start();
  stream_for(3s);
  check_exact();
  const Inbox& replayed = follow(connect('c'), {.pattern = "out/q", .from = "earliest"});
  run_for(2s);
  CHECK(replayed.messages.size() == results->messages.size());
}

TEST_CASE_FIXTURE(Stored,
                  "a spread query over history gives the same rows, also if a broker dies") {
  start_with_disks({"ab", "ac", "bc"});
  Texts events;
  events.reserve(3000);
  for (int n = 0; n < 3000; ++n)
    events.push_back(fmt::format(R"({{"ts":{},"k":"k{}","n":{}}})", n / 100, n % 37, n));
  store('a', events);
  run_for(1s);
  client::SubscriptionSpec spec{.query = sums_by_key, .until = at('a').now().wall};
  const Inbox& whole = follow(connect('a'), spec);
  REQUIRE(receives(whole, std::size_t{30} * 37));
  spec.spread = true;
  const Inbox& spread = follow(connect('a'), spec);
  restart('c');
  REQUIRE(receives(spread, whole.messages.size()));
  run_for(1s);
  CHECK(std::ranges::is_permutation(spread.payloads(), whole.payloads()));

  spec.query = "SELECT n FROM \"t/x\"";
  const Inbox& refused = follow(connect('a'), spec);
  CHECK(refused.confirmation.value_or(client::Confirmed{})
            .error.starts_with("only a query with one keyed step"));
}

}  // namespace plait::testing
