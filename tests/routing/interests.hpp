// Random interests and messages from a vocabulary small enough that they often meet, and the plain
// scan that says when they do.
#pragma once

#include <memory>
#include <string>

#include <fmt/format.h>

#include "loaded_message.hpp"
#include "picks.hpp"
#include "protocol/expression/filter.hpp"
#include "protocol/topic.hpp"
#include "routing/interest/summary.hpp"

namespace plait::routing {

using testing::LoadedMessage;
using testing::one_in;
using testing::pick;
using testing::pick_below;
using testing::pick_between;

inline std::string some_topic() {
  std::string topic = pick({"a", "a", "b", "$s"});
  for (int left = pick_between(0, 2); left > 0; --left) topic += pick({"/a", "/b", "/"});
  return topic;
}

inline std::string some_pattern() {
  if (one_in(20)) return "#";
  std::string pattern = pick({"a", "a", "b", "+", "$s", "$t"});
  for (int left = pick_between(0, 2); left > 0; --left) pattern += pick({"/a", "/b", "/", "/+"});
  return one_in(4) ? pattern + "/#" : pattern;
}

/// In JSON's spelling. Many are equal, or nearly so, across types.
inline std::string some_value() {
  if (one_in(2)) return std::to_string(pick_between(-2, 4));
  if (one_in(2)) {
    return pick({R"("2025-06-02T08:00:00Z")", R"("2025-06-02 09:00:00")",
                 R"("2025-06-02T10:00:00+02:00")", R"("Mon, 02 Jun 2025 09:00:00 GMT")",
                 R"("2025-06-02T08:00:00.000000001Z")", R"("2025-06-02T")", "1748851200",
                 "1748854800000", R"("1748851200")", "89882390000123456789012",
                 "89882390000123456789013", R"("89882390000123456789012")", R"("2,5")"});
  }
  return pick({"1.0", "-0.0", "2.5", "1e300", "9007199254740992", "9007199254740993", "true",
               "false", "null", R"("1")", R"("01")", R"("2.5")", R"("TRUE")", R"("")", R"("a")",
               R"("ab")", R"("aé")", R"("b")"});
}

inline std::string some_literal() {
  std::string value = some_value();
  std::ranges::replace(value, '"', '\'');
  return value;
}

inline std::string some_test() {
  const std::string form =
      pick({"{0} = {1}", "{0} = {1}", "{1} = {0}", "{0} < {1}", "{0} >= {1}", "{1} <= {0}",
            "{1} > {0}", "{0} BETWEEN {1} AND {2}", "{0} BETWEEN {1} AND {2}", "{0} IN ({1}, {2})",
            "{0} LIKE 'a%'", "{0} LIKE 'a_'", "{0} LIKE '1'", "{0}", "{0} <> {1}",
            "{0} NOT IN ({1})", "{0} + 1 > {1}", "{0} IS NULL", "{0} < y"});
  const std::string field =
      one_in(4) ? pick({"LOWER(x)", "lower( y )", "(x + 1)", "(x - 1)", "ABS(z)", "(x || y)",
                        "COALESCE(x, 1)", "COALESCE(x, '1')", "(x IN (1, 2))", "(x IN (1, 3))"})
                : pick({"x", "y", "z"});
  const std::string first = some_literal();
  return fmt::format(fmt::runtime(form), field, first, some_literal());
}

inline std::string some_filter(int depth = 3) {
  if (depth == 0 || one_in(3)) return some_test();
  std::string filter = "(" + some_filter(depth - 1);
  filter += pick({" AND ", " AND ", " AND ", " OR ", " OR ", " AND NOT "});
  return filter + some_filter(depth - 1) + ")";
}

inline std::unique_ptr<LoadedMessage> some_message() {
  std::string payload = R"({"other":0)";
  for (const char* name : {"x", "y", "z"}) {
    if (!one_in(10)) payload += fmt::format(R"(,"{}":{})", name, some_value());
  }
  return std::make_unique<LoadedMessage>(payload + "}", std::vector<protocol::Attribute>{},
                                         some_topic());
}

inline std::shared_ptr<const protocol::Filter> filter_of(const Interest& interest) {
  return interest.filter.empty() ? nullptr : protocol::Filter::compile(interest.filter);
}

struct Subscriber {
  explicit Subscriber(const Interest& asked) : interest(asked), filter(filter_of(asked)) {}

  [[nodiscard]] bool wants(LoadedMessage& message) const {
    return protocol::matches(interest.pattern, message.topic) &&
           (!filter || filter->accepts(message.fields));
  }

  Interest interest;
  std::shared_ptr<const protocol::Filter> filter;
};

}  // namespace plait::routing
