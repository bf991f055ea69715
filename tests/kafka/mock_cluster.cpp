// Hosts librdkafka's mock cluster of three brokers on loopback. It prints their addresses, and then
// answers each line of its input with "ok", until that ends:
//
//   topic NAME PARTITIONS      down BROKER      fail API_KEY ERROR COUNT      deny TOPIC ERROR
//   lead TOPIC PARTITION BROKER      up BROKER      heal API_KEY      delay BROKER MILLISECONDS
//
// The broker -1 is all of them. Keys and errors are the numbers of Kafka's protocol.
#include <array>
#include <iostream>
#include <sstream>
#include <vector>

#include <librdkafka/rdkafka.h>
// This has to follow the other.
#include <librdkafka/rdkafka_mock.h>

namespace {

constexpr int brokers = 3;

template <class Value = int>
Value next(std::istream& words) {
  Value value{};
  words >> value;
  return value;
}

bool obey(rd_kafka_mock_cluster_t* cluster, std::istream& words) {
  const auto verb = next<std::string>(words);
  const bool names_topic = verb == "topic" || verb == "lead" || verb == "deny";
  const std::string topic = names_topic ? next<std::string>(words) : "";
  const int first = next(words);
  const int second = next(words);
  const auto key = static_cast<std::int16_t>(first);
  if (verb == "topic") return rd_kafka_mock_topic_create(cluster, topic.c_str(), first, 1) == 0;
  if (verb == "lead")
    return rd_kafka_mock_partition_set_leader(cluster, topic.c_str(), first, second) == 0;
  if (verb == "deny") {
    rd_kafka_mock_topic_set_error(cluster, topic.c_str(), static_cast<rd_kafka_resp_err_t>(first));
  } else if (verb == "fail") {
    const std::vector errors(next(words), static_cast<rd_kafka_resp_err_t>(second));
    rd_kafka_mock_push_request_errors_array(cluster, key, errors.size(), errors.data());
  } else if (verb == "heal") {
    rd_kafka_mock_clear_request_errors(cluster, key);
  } else if (verb == "down" || verb == "up" || verb == "delay") {
    for (int broker = 1; broker <= brokers; ++broker) {
      if (first != -1 && first != broker) continue;
      if (verb == "down") rd_kafka_mock_broker_set_down(cluster, broker);
      if (verb == "up") rd_kafka_mock_broker_set_up(cluster, broker);
      if (verb == "delay") rd_kafka_mock_broker_set_rtt(cluster, broker, second);
    }
  } else {
    return false;
  }
  return true;
}

}  // namespace

int main() {
  std::array<char, 512> cause{};
  rd_kafka_conf_t* const conf = rd_kafka_conf_new();
  rd_kafka_conf_set(conf, "log_level", "0", cause.data(), cause.size());
  rd_kafka_t* const host = rd_kafka_new(RD_KAFKA_PRODUCER, conf, cause.data(), cause.size());
  rd_kafka_mock_cluster_t* const cluster =
      host == nullptr ? nullptr : rd_kafka_mock_cluster_new(host, brokers);
  if (cluster == nullptr) {
    std::cerr << "no mock cluster: " << cause.data() << '\n';
    return 1;
  }
  std::cout << rd_kafka_mock_cluster_bootstraps(cluster) << '\n' << std::flush;
  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream words(line);
    std::cout << (obey(cluster, words) ? "ok\n" : "failed\n") << std::flush;
  }
  rd_kafka_mock_cluster_destroy(cluster);
  rd_kafka_destroy(host);
}
