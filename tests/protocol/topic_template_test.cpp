#include "protocol/topic_template.hpp"

#include <doctest/doctest.h>

#include "protocol/topic.hpp"

namespace plait::protocol {

TEST_CASE("a template puts values into a topic that its pattern matches") {
  const TopicTemplate topics("ref/{site}/{{n}}/d-{a/b}{c}");
  CHECK(topics.names() == std::vector<std::string>{"site", "a/b", "c"});
  CHECK(topics.pattern() == "ref/+/{n}/+");
  const std::string topic = topics.fill(std::vector<std::string>{"$é", "1", "{x}"});
  CHECK(topic == "ref/$é/{n}/d-1{x}");
  CHECK(matches(topics.pattern(), topic));
  CHECK(TopicTemplate("$a/b/").fill({}) == "$a/b/");
}

TEST_CASE("no value takes a topic out of its template's pattern") {
  const auto fill = [](const std::string& value) {
    return TopicTemplate("{k}/x").fill({&value, 1});
  };
  for (const char* value : {"a/b", "+", "a#", "$SYS"})
    CHECK_THROWS_WITH(fill(value), doctest::Contains("cannot be put into the topic"));
  CHECK_THROWS_WITH(fill(""), doctest::Contains("no value of \"k\""));
  CHECK_THROWS_WITH(fill(std::string(1, '\0')), doctest::Contains("NUL"));
  CHECK_THROWS_WITH(fill(std::string(max_topic_size, 'x')), doctest::Contains("over the limit"));
}

TEST_CASE("a bad template is refused with its column") {
  CHECK_THROWS_WITH(TopicTemplate("a/{k"), doctest::Contains("column 3 is not closed"));
  CHECK_THROWS_WITH(TopicTemplate("a/k}"), doctest::Contains("column 4 closes nothing"));
  CHECK_THROWS_WITH(TopicTemplate("a/{}"), doctest::Contains("column 3 holds no name"));
  CHECK_THROWS_WITH(TopicTemplate("{k}/#"), doctest::Contains("'#' at column 5"));
  CHECK_THROWS_WITH(TopicTemplate("${k}/x"), doctest::Contains("can hold no name"));
}

}  // namespace plait::protocol
