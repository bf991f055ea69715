// `plait sim`, from its words and files to its answer.
#include <boost/json/parse.hpp>
#include <doctest/doctest.h>

#include "cli/command.hpp"
#include "cli/sim/page.hpp"
#include "lab/temp_dir.hpp"

namespace plait::cli {
namespace {

constexpr std::string_view two_flows = R"(
[[link]]
from = "uk"
to = "israel"
delay = "30ms"
[[topic]]
pattern = "#"
budget = "20ms"
[[topic]]
pattern = "bulk"
[[flow]]
from = "uk"
topic = "<script>&"
[[flow]]
from = "israel"
topic = "bulk"
)";

class SimFiles : public lab::TempDir {
 public:
  std::string table = write("rtt.csv", "from,to,rtt_ms\nuk,israel,210\nuk,fr,10\nfr,israel,54\n");

  static Question ask(const std::vector<std::string>& words) {
    return read_question(Arguments(sim_command().syntax, words));
  }

  static Answer answer(const std::vector<std::string>& words) {
    const Question question = ask(words);
    return {question, run_trial(question.trial, question.modes)};
  }

  void check_refused(std::vector<std::string> words, const char* cause) const {
    words.insert(words.begin(), table);
    CHECK_THROWS_WITH_AS(sim_command().run(Arguments(sim_command().syntax, words)),
                         doctest::Contains(cause), protocol::InputError);
  }
};

}  // namespace

TEST_CASE_FIXTURE(SimFiles, "sim gives a bare table a flow and a budget, and says so") {
  const Question question = ask({table});
  const lab::Topology& topology = question.trial.topology;
  REQUIRE(topology.flows.size() == 1);
  CHECK(topology.flows[0].to == std::vector<std::string>{"israel", "fr"});
  CHECK(lab::sim::budget_for(topology, topology.flows[0].topic) == 50ms);
  CHECK(question.assumptions.size() == 2);
  CHECK(question.modes.size() == 6);
}

TEST_CASE_FIXTURE(SimFiles, "sim tells a mode's misses from those that no path could avoid") {
  const Answer given =
      answer({table, write("outage.txt", "1s fail uk fr\n2s end\n"), "--from", "UK", "--to",
              "israel", "--budget", "50ms", "--routing", "direct, adaptive"});
  const boost::json::value modes = boost::json::parse(given.json()).at("modes");
  CHECK(modes.at("direct").at("on_time").to_number<double>() == 0);
  CHECK(modes.at("adaptive").at("on_time").to_number<double>() ==
        doctest::Approx(0.5).epsilon(0.01));
  CHECK(modes.at("adaptive").at("on_time_of_possible").to_number<double>() == 1);
  CHECK(modes.at("adaptive").at("lost") == 0);
  CHECK(given.text().c_str() == doctest::Contains("No path could make 10"));
}

TEST_CASE_FIXTURE(SimFiles, "sim's page has a chart for each flow, and users' text as text") {
  const Answer given = answer({write("net.toml", two_flows), "--duration", "1s"});
  CHECK(given.outcomes.back().total.expected == 20);
  CHECK(given.outcomes.back().total.budgeted == 10);
  const std::string page = html_page(given, "<img>.toml");
  CHECK(page.find("<svg") < page.rfind("<svg"));
  CHECK(page.c_str() == doctest::Contains("&#60;script&#62;&#38;"));
  for (const char* unwanted : {"<script", "<img", "://", "nan"}) {
    CHECK(page.find(unwanted) == std::string::npos);
  }
}

TEST_CASE_FIXTURE(SimFiles, "sim refuses bad options and too much work before it runs") {
  check_refused({"--to", "isreal"}, "israel");
  check_refused({"--from", "uk", "--to", "uk"}, "other than");
  check_refused({"--routing", "best,fastest"}, "fastest");
  check_refused({"--duration", "0s"}, "1ms");
  check_refused({"--duration", "24h"}, "link-seconds");
  check_refused({"--rate", "100000"}, "deliveries");
  check_refused({"--size", "1MiB"}, "MiB of deliveries");
  check_refused({"--report", table}, "overwrite");
  check_refused({"--report", path() / "absent" / "page.html"}, "cannot write");
}

}  // namespace plait::cli
