// Queries that recover, move and are drained, on real brokers.
#include "commands.hpp"
#include "lab/five_sites.hpp"
#include "moving_queries.hpp"

namespace plait::testing::commands {

TEST_CASE("a windowed query whose broker is killed gives the rows of an undisturbed run") {
  Overlay overlay(lab::five_sites());
  const testing::KilledRun calm = testing::run_through_kill(overlay, 2000, false);
  const testing::KilledRun killed = testing::run_through_kill(overlay, 2000, true);
  CHECK(calm.rows.size() == 60);
  CHECK(killed.rows == calm.rows);
  CHECK(killed.host != "france");
}

TEST_CASE("a query that places itself moves fewer bytes than one at its user's broker") {
  Overlay overlay(lab::five_sites());
  const std::uint64_t at_user = testing::bytes_moved(overlay, lab::five_sites(), 20'000, false);
  CHECK(testing::bytes_moved(overlay, lab::five_sites(), 20'000, true) < at_user * 3 / 4);
}

TEST_CASE("drain empties a broker, and explain says where the query went and why") {
  Overlay overlay(chain());
  lab::BrokerProcess& b = overlay.broker("b");
  const Words create{"query",  "create", "q",    std::string(testing::sums_in_tenths),
                     "--into", "sums",   "--on", "b"};
  output_of(command_at(b, create));
  output_of(command_at(b, {"drain"}));
  CHECK(output_of(command_at(b, {"query", "explain", "q"})).c_str() ==
        doctest::Contains("because b was drained"));
  output_of(command_at(b, {"query", "drop", "q"}));
  check_fails(command_at(b, create), 2, "broker b takes no queries");
  output_of(command_at(b, {"drain", "--undo"}));
  output_of(command_at(b, create));

  const LoneBroker alone;
  output_of(command_at(alone, {create.begin(), create.end() - 2}));
  check_fails(command_at(alone, {"drain"}), 1, "no other broker");
}

}  // namespace plait::testing::commands
