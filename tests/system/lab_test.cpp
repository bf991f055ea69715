// `plait lab` on the relay back end. scripts/test-netem covers the other.
#include <csignal>
#include <fstream>

#include <doctest/doctest.h>

#include "http_client.hpp"
#include "lab/wan/snapshot.hpp"

using namespace plait;

namespace {

constexpr std::string_view lab_triangle = "from,to,rtt_ms\nA,B,2\nA,C,40\nC,B,40\n";

/// A user with a temporary folder of their own, whose labs go down with it.
class LabUser {
 public:
  LabUser() = default;
  ~LabUser() {
    for (const char* const name : {"default", "second"}) run({"down", "--name", name});
  }

  lab::Command command(std::vector<std::string> words) {
    words.insert(words.begin(), "lab");
    lab::Command made = testing::plait_command(std::move(words));
    made.environment = {"TMPDIR=" + folder_.path().string()};
    return made;
  }
  lab::Outcome run(std::vector<std::string> words) { return lab::run(command(std::move(words))); }
  void does(std::vector<std::string> words) {
    const lab::Outcome outcome = run(std::move(words));
    REQUIRE_MESSAGE(outcome.status == 0, outcome.errors);
  }
  void is_refused(std::vector<std::string> words, int status, const char* cause) {
    const lab::Outcome outcome = run(std::move(words));
    CHECK(outcome.status == status);
    CHECK(doctest::String(outcome.errors.c_str()) == doctest::Contains(cause));
  }
  std::vector<std::string> up(std::string_view topology, const char* name = "default") {
    return {"up", file("net", topology), "--backend", "relay", "--name", name};
  }

  std::string file(std::string_view name, std::string_view text) {
    return folder_.write(name, text);
  }
  lab::wan::Snapshot status() { return lab::wan::parse_snapshot(run({"status", "--json"}).output); }
  bool a_comes_to_say(const std::vector<std::string>& words, std::string_view text) {
    std::vector<std::string> call{"exec", "a", "--", "plait"};
    call.insert(call.end(), words.begin(), words.end());
    return lab::eventually([&] { return run(call).output.find(text) != std::string::npos; });
  }
  bool comes_to_route(const std::string& brokers) {
    return a_comes_to_say({"route", "t", "--to", "b", "--json"}, R"("first","brokers":)" + brokers);
  }
  [[nodiscard]] std::filesystem::path labs() const {
    return folder_.path() / ("plait-lab-" + std::to_string(::geteuid()));
  }

 private:
  lab::TempDir folder_;
};

bool is_gone(const lab::wan::Snapshot::Site& site) {
  return !std::filesystem::exists("/proc/" + std::to_string(site.pid));
}

}  // namespace

TEST_CASE("a lab carries messages, follows its commands and leaves nothing behind") {
  LabUser user;
  user.does(user.up(lab_triangle));
  const lab::wan::Snapshot first = user.status();
  lab::Process sub(
      testing::plait_command({"sub", "t", "--count", "1", "--broker", first.sites[1].address}));
  REQUIRE(sub.logs("subscribed"));
  user.does({"exec", "A", "--", "plait", "pub", "t", "$(x); --help"});
  CHECK(sub.prints("$(x); --help\n"));

  CHECK(user.comes_to_route(R"(["a","b"])"));
  user.does({"set", "b", "a", "--delay", "300ms", "--rate", "1Mbit", "--one-way"});
  CHECK(user.status().directions[0].conditions.shape.delay == 1ms);
  CHECK(user.status().directions[1].conditions.shape.rate.bits_per_second == 1'000'000);
  CHECK(user.comes_to_route(R"(["a","c","b"])"));

  user.does({"run", user.file("steps", "0s set a b --delay 1ms\n10ms kill c\n20ms fail a b")});
  CHECK(is_gone(first.sites[2]));
  CHECK(user.a_comes_to_say({"status", "--json"}, R"("name":"b","site":"","reachable":false)"));
  user.does({"heal"});
  CHECK(user.comes_to_route(R"(["a","b"])"));
  user.does({"start", "c"});
  CHECK(user.a_comes_to_say({"status", "--json"}, R"("name":"c","site":"","reachable":true)"));

  const lab::wan::Snapshot last = user.status();
  user.does({"down"});
  CHECK(std::ranges::all_of(last.sites, is_gone));
  CHECK(is_empty(user.labs()));
  user.is_refused({"status"}, 1, "no lab named \"default\" is up");
}

TEST_CASE("a lab without netem loses packets but no message, and shows how") {
  LabUser user;
  user.does(
      user.up("[[link]]\nfrom='a'\nto='b'\ndelay='2ms'\nloss='5%'\nback={burst='10ms'}\n"
              "[[topic]]\npattern='t'\nbudget='100ms'"));
  user.does({"set", "a", "b", "--rate", "5Mbit", "--queue", "120ms", "--reorder", "7%"});
  const lab::wan::Snapshot snapshot = user.status();
  lab::Shape shape{
      .delay = 2ms, .rate = {5'000'000}, .loss = 0.05, .queue = 120ms, .reorder = 0.07};
  CHECK(snapshot.directions[0].conditions.shape == shape);
  shape.burst = 10ms;
  CHECK(snapshot.directions[1].conditions.shape == shape);
  const std::string table = user.run({"status"}).output;
  for (const char* const cell : {"BURST", " 10ms", "QUEUE", " 120ms", "REORDER", " 7%"})
    CHECK(testing::mentions(table, cell));

  std::string lines;
  for (int number = 0; number < 200; ++number) lines += std::to_string(number) + '\n';
  lab::Process sub(testing::plait_command(
      {"sub", "t", "--count", "200", "--broker", snapshot.sites[1].address}));
  REQUIRE(sub.logs("subscribed"));
  user.does({"exec", "a", "--", "plait", "pub", "t", "--file", user.file("lines", lines), "--rate",
             "400"});
  CHECK(sub.wait() == 0);
  CHECK(sub.output() == lines);
}

TEST_CASE("a lab prints where each broker's dashboard is") {
  LabUser user;
  const std::string started = user.run(user.up(lab_triangle)).output;
  const std::string status = user.run({"status"}).output;
  const lab::wan::Snapshot snapshot = user.status();
  REQUIRE(snapshot.sites.size() == 3);
  for (const lab::wan::Snapshot::Site& site : snapshot.sites) {
    CHECK(testing::mentions(started, site.dashboard));
    CHECK(testing::mentions(status, site.dashboard));
    constexpr std::string_view start = "http://127.0.0.1:";
    REQUIRE(site.dashboard.starts_with(start));
    const auto port = static_cast<std::uint16_t>(std::stoi(site.dashboard.substr(start.size())));
    CHECK(testing::fetch(port, "/").status == "200");
    CHECK(testing::fetch(port, "/api/status").json().at("name").as_string() == site.name);
  }
}

TEST_CASE("what a lab refuses changes nothing, and labs keep apart") {
  LabUser user;
  user.is_refused(user.up("[[link]]\nfrom='a'\nto='b'\nburst='1%'"), 2, "link.burst");
  user.is_refused(user.up(lab_triangle, "../x"), 2, "no name for a lab");
  CHECK(is_empty(user.labs()));

  user.does(user.up(lab_triangle));
  const std::string before = to_json(user.status());
  user.is_refused(user.up(lab_triangle), 2, "already up");
  user.is_refused({"set", "a", "b", "--delay", "9ms", "--reorder", "1"}, 2, "is not a share");
  user.is_refused({"kill", "z"}, 2, "unknown site");
  user.is_refused({"run", user.file("steps", "0s kill a\n1s set a b --queue 11s")}, 2, "line 2");

  user.does(user.up(
      "[[link]]\nfrom='a'\nto='b'\nrate='5Mbit'\n[[topic]]\npattern='t'\nbudget='70ms'", "second"));
  const std::string route = user.run({"exec", "a", "--name", "second", "--", "plait", "route", "t",
                                      "--to", "b", "--json"})
                                .output;
  CHECK(route.find(R"("pattern":"t")") != std::string::npos);
  std::size_t paced = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(user.labs() / "second")) {
    if (entry.path().extension() != ".toml") continue;
    std::ifstream settings(entry.path());
    for (std::string line; std::getline(settings, line);) {
      if (line == R"(bandwidth = "5000000bit")") ++paced;
    }
  }
  CHECK(paced == 1);
  user.does({"down", "--name", "second"});
  CHECK(to_json(user.status()) == before);
}

TEST_CASE("an interrupted up leaves nothing behind") {
  for (const int signal : {SIGINT, SIGKILL}) {
    LabUser user;
    lab::Process up(user.command(user.up("from,to,rtt_ms\na,b,20000")));
    REQUIRE(lab::eventually([&] { return exists(user.labs() / "default" / "a.log"); }));
    up.signal(signal);
    CHECK(up.wait() == (signal == SIGINT ? 1 : 128 + SIGKILL));
    CHECK(lab::eventually([&] { return is_empty(user.labs()); }));
  }
}

TEST_CASE("a lab does not keep its state where others can reach it") {
  LabUser user;
  create_directory(user.labs());
  permissions(user.labs(), std::filesystem::perms::all);
  user.is_refused(user.up(lab_triangle), 1, "not a folder of yours alone");
}
