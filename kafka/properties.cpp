#include "kafka/properties.hpp"

#include <array>
#include <vector>

#include <boost/algorithm/string.hpp>
#include <fmt/format.h>

#include "protocol/base/address.hpp"
#include "protocol/base/errors.hpp"

namespace plait::kafka {
namespace {

/// A user may only repeat `value`. Without one, it stays as librdkafka has it.
struct Fixed {
  const char* name;
  const char* value;
  const char* why;
};

constexpr const char* for_order = "records could be lost or reordered on their way to Kafka";
constexpr const char* for_memory = "the bridge bounds what waits for Kafka itself";
constexpr const char* for_offsets = "the bridge commits an offset once Plait has the record";
constexpr const char* for_groups = "the bridge gives all its partitions up at a rebalance";
constexpr const char* for_logs = "the bridge serves librdkafka's events and logs itself";

constexpr auto fixed_properties = std::to_array<Fixed>({
    {"enable.idempotence", "true", for_order},
    {"enable.gapless.guarantee", "true", for_order},
    {"acks", "all", for_order},
    {"retries", "2147483647", for_order},
    {"message.timeout.ms", "0", for_order},
    {"queuing.strategy", nullptr, for_order},
    {"transactional.id", nullptr, "the bridge makes no transactions"},
    {"queue.buffering.max.messages", nullptr, for_memory},
    {"queue.buffering.max.kbytes", nullptr, for_memory},
    {"enable.auto.commit", "false", for_offsets},
    {"enable.auto.offset.store", "false", for_offsets},
    {"auto.offset.reset", "earliest", R"(records could be skipped; a route takes from = "now")"},
    {"group.id", nullptr, R"(each route has its own; give it group = "...")"},
    {"group.protocol", nullptr, for_groups},
    {"partition.assignment.strategy", nullptr, for_groups},
    {"api.version.request", "true", "records would lose their headers"},
    {"test.mock.num.brokers", nullptr, "records would never reach a cluster"},
    {"delivery.report.only.error", nullptr, for_logs},
    {"enable.partition.eof", nullptr, for_logs},
    {"enabled_events", nullptr, for_logs},
    {"log.queue", "true", for_logs},
    {"log_level", "4", for_logs},
    {"debug", nullptr, for_logs},
});

constexpr auto default_properties = std::to_array<std::pair<const char*, const char*>>({
    {"client.id", "plait-kafka"},
    {"log.thread.name", "false"},
    // A key goes to the partition that Java's producer picks for it.
    {"partitioner", "murmur2_random"},
    // The partitions of a bridge that was killed are idle for this long.
    {"session.timeout.ms", "10000"},
    {"socket.keepalive.enable", "true"},
});

/// librdkafka has two names for some, and takes those of a topic with a prefix too.
std::string usual_name(std::string name) {
  const std::map<std::string, std::string> aliases{{"metadata.broker.list", "bootstrap.servers"},
                                                   {"request.required.acks", "acks"},
                                                   {"message.send.max.retries", "retries"},
                                                   {"delivery.timeout.ms", "message.timeout.ms"},
                                                   {"auto.commit.enable", "enable.auto.commit"}};
  if (name.starts_with("topic.") && !name.starts_with("topic.metadata.") &&
      name != "topic.blacklist")
    boost::erase_first(name, "topic.");
  return aliases.contains(name) ? aliases.at(name) : name;
}

void set_property(const Conf& conf, const char* name, const char* value) {
  std::array<char, 512> cause{};
  if (rd_kafka_conf_set(conf.get(), name, value, cause.data(), cause.size()) != RD_KAFKA_CONF_OK)
    throw protocol::InputError(cause.data());
}

/// librdkafka would skip a bad address, or read a bad port as another.
void check_servers(const std::string& list) {
  if (list.find('@') != std::string::npos)
    throw protocol::InputError("an address holds no login; use sasl.username and sasl.password");
  std::vector<std::string> servers;
  for (std::string& server : boost::split(servers, list, boost::is_any_of(","))) {
    boost::trim(server);
    for (const char* scheme : {"plaintext://", "ssl://", "sasl_plaintext://", "sasl_ssl://"}) {
      if (boost::istarts_with(server, scheme)) boost::ierase_first(server, scheme);
    }
    if (!server.empty() && (server.find(':') == std::string::npos || server.ends_with(']')))
      server += ":9092";
    if (protocol::Address::parse(server).port == 0)
      throw protocol::InputError("port 0 cannot be dialled");
  }
}

bool is_secret(const std::string& name) {
  return name.ends_with("password") || name.ends_with("secret") || name.ends_with("passphrase") ||
         name.ends_with("key.pem") || name == "sasl.oauthbearer.config";
}

}  // namespace

void Properties::add(const std::string& name, const std::string& value) {
  const std::string usual = usual_name(name);
  for (const Fixed& fixed : fixed_properties) {
    if (usual != fixed.name) continue;
    if (fixed.value != nullptr && (value == fixed.value || (usual == "acks" && value == "-1")))
      return;
    throw protocol::InputError(fmt::format("leave it out, as {}", fixed.why));
  }
  if (usual == "partitioner" && value == "random")
    throw protocol::InputError("a key's records would lose their order");
  if (usual == "bootstrap.servers") check_servers(value);
  set_property(Conf(rd_kafka_conf_new()), name.c_str(), value.c_str());
  if (!values_.emplace(usual, value).second) throw protocol::InputError("it is set twice");
}

std::string Properties::servers() const {
  const auto found = values_.find("bootstrap.servers");
  return found == values_.end() ? "" : found->second;
}

Conf Properties::conf(const std::string& group) const {
  Conf made(rd_kafka_conf_new());
  for (const auto& [name, value] : default_properties) set_property(made, name, value);
  for (const auto& [name, value] : values_) set_property(made, name.c_str(), value.c_str());
  for (const Fixed& fixed : fixed_properties) {
    if (fixed.value != nullptr) set_property(made, fixed.name, fixed.value);
  }
  if (!group.empty()) set_property(made, "group.id", group.c_str());
  return made;
}

std::string Properties::without_secrets(std::string text) const {
  for (const auto& [name, value] : values_) {
    if (!is_secret(name)) continue;
    // A message may quote from any word on.
    std::vector<std::string> words;
    for (const std::string& word : boost::split(words, value, boost::is_any_of(" =\n"))) {
      if (!word.empty()) boost::replace_all(text, word, "***");
    }
  }
  return text;
}

}  // namespace plait::kafka
