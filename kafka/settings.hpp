// The bridge's settings file, which docs/kafka.md describes. Whatever is wrong with one is an
// InputError of one line: FILE:LINE and the cause.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <plait/client.hpp>

#include "kafka/headers.hpp"
#include "kafka/properties.hpp"
#include "protocol/expression/filter.hpp"
#include "protocol/topic_template.hpp"

namespace plait::kafka {

/// From Plait to Kafka.
struct OutwardRoute {
  std::string name;
  std::string pattern;
  std::shared_ptr<const protocol::Filter> filter;
  protocol::TopicTemplate into{"{topic}"};
  protocol::TopicTemplate key{"{topic}"};
  HeaderMap headers;
  /// As SubscribeOptions takes it.
  std::string from = "earliest";
  /// Whether every topic of the pattern has to be durable.
  bool durable = true;
};

/// From Kafka to Plait.
struct InwardRoute {
  std::string name;
  std::vector<std::string> topics;
  std::string group;
  std::shared_ptr<const protocol::Filter> filter;
  protocol::TopicTemplate into{"{topic}"};
  HeaderMap headers;
  bool from_now = false;
  /// Whether a record waits for Plait's answer to the last one of its key.
  bool ordered = true;
};

struct Settings {
  /// Marks what this bridge has copied, and is part of the names of its positions and groups.
  std::string name;
  ClientOptions plait;
  Properties kafka;
  std::vector<OutwardRoute> outward;
  std::vector<InwardRoute> inward;
};

Settings load_settings(const std::filesystem::path& file);

}  // namespace plait::kafka
