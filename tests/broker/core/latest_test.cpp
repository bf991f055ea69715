// A `latest` subscription skips, and slows nobody.
#include "isolation.hpp"

namespace plait::testing {

TEST_CASE_FIXTURE(Isolation, "a latest subscription slows nobody, and ends on each last value") {
  start({"ab"});
  Client& reader = connect('b');
  SUBCASE("a slow application") {
    reader.set_pace(20'000);
  }
  SUBCASE("a narrow link") {
    shape(at('a'), at('b'), {.delay = 5ms, .rate = {1'000'000}});
  }
  std::map<std::string, std::size_t> last;
  bool ascending = true;
  Inbox& inbox = confirmed(reader, {.pattern = "x/#", .latest = true});
  inbox.on_message = [&](const Message& message) {
    const std::size_t number = std::stoul(std::string(message.payload().substr(0, 9)));
    ascending = ascending && std::exchange(last[std::string(message.topic())], number) <= number;
  };
  // One topic is far busier than the other nineteen.
  const auto topic = [](std::size_t number) {
    return fmt::format("x/{}", number % 10 == 0 ? number / 10 % 19 : 19);
  };
  Flood heavy{.client = &connect('a'), .topic = topic, .size = 1000, .per_step = 50};
  flood(heavy, 30s);
  CHECK(heavy.sent == 150'000);
  CHECK(std::ranges::min(std::views::values(last)) > 50'000);
  run_for(20s);
  std::map<std::string, std::size_t> published;
  for (std::size_t number = 0; number < heavy.sent; ++number) published[topic(number)] = number;
  CHECK(last == published);
  CHECK(ascending);
  CHECK(inbox.gaps.empty());
}

TEST_CASE_FIXTURE(Isolation,
                  "a latest subscription whose topics never repeat has only its buffer") {
  defaults.clients.buffer = defaults.clients.window = 1 * MiB;
  start({"a"});
  Client& slow = connect('a');
  const Inbox& inbox = confirmed(slow, {.pattern = "x/#", .latest = true});
  slow.set_pace(100'000);
  Flood heavy{&connect('a'), [](std::size_t number) { return fmt::format("x/{}", number); }};
  flood(heavy, 5s);
  CHECK(heavy.sent == 2500);
  CHECK(at('a').status().memory_bytes < 5 * MiB);
  slow.set_pace(std::nullopt);
  CHECK(soon([&] { return !inbox.gaps.empty(); }));
}

}  // namespace plait::testing
