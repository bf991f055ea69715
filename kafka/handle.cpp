#include "kafka/handle.hpp"

#include <array>
#include <thread>

#include <fmt/format.h>
#include <plait/errors.hpp>

#include "kafka/stop.hpp"
#include "protocol/base/units.hpp"

namespace plait::kafka {

Handle::Handle(rd_kafka_type_t type, Conf conf, void* owner, const Properties& properties, Log& log,
               const Wakeup& wakeup)
    : owner_(owner), properties_(properties), log_(log) {
  rd_kafka_conf_set_opaque(conf.get(), this);
  rd_kafka_conf_set_error_cb(
      conf.get(), [](rd_kafka_t*, int error, const char* reason, void* self) {
        static_cast<Handle*>(self)->handle_error(static_cast<rd_kafka_resp_err_t>(error), reason);
      });
  // Only a log line tells that an offset has been deleted, and another taken in its place.
  rd_kafka_conf_set_log_cb(
      conf.get(), [](const rd_kafka_t* kafka, int, const char* facility, const char* line) {
        if (std::string_view(facility) != "OFFSET") return;
        static_cast<Handle*>(rd_kafka_opaque(kafka))
            ->log_.tell(fmt::format("gap: records may be missing: {}", line));
      });
  std::array<char, 512> cause{};
  kafka_.reset(rd_kafka_new(type, conf.get(), cause.data(), cause.size()));
  if (!kafka_) throw Error("librdkafka: " + properties.without_secrets(cause.data()));
  std::ignore = conf.release();
  rd_kafka_set_log_queue(get(), nullptr);
  wakeup.watch(Queue(rd_kafka_queue_get_main(get())).get());
}

void Handle::destroy(rd_kafka_t* kafka) {
  rd_kafka_destroy_flags(kafka, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
}

void Handle::handle_error(rd_kafka_resp_err_t error, const char* reason) {
  if (error == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN || error == RD_KAFKA_RESP_ERR__FATAL) {
    hopeless_ = true;
  } else if (started_) {
    log_.complain(rd_kafka_err2name(error),
                  fmt::format("Kafka: {}; trying again", properties_.without_secrets(reason)));
  } else {
    cause_ = properties_.without_secrets(reason);
    hopeless_ = hopeless_ || error == RD_KAFKA_RESP_ERR__AUTHENTICATION;
  }
}

std::string Handle::check_cluster() {
  for (const Instant deadline = now() + start_timeout; now() < deadline && !stop_requested();) {
    if (char* const id = rd_kafka_clusterid(get(), 0)) {
      std::string cluster = id;
      rd_kafka_mem_free(get(), id);
      return cluster;
    }
    rd_kafka_poll(get(), 10);
    if (!hopeless_) continue;
    // The last broker's own error follows the news that all are down.
    rd_kafka_poll(get(), milliseconds_in(stop_check_interval));
    if (!cause_.empty()) break;
  }
  // librdkafka would advise a larger buffer.
  if (cause_.find("Invalid response size") != std::string::npos)
    cause_ = "the answer is not Kafka's; check the port and security.protocol";
  if (cause_.empty()) cause_ = "no answer within " + protocol::format_duration(start_timeout);
  throw Error(fmt::format("cannot connect to Kafka at {}: {}", properties_.servers(),
                          fatal_error().value_or(cause_)));
}

int Handle::check_topic(const std::string& topic) {
  // Kafka denies a topic while it is creating it.
  constexpr Duration creation_time = 2s;
  const Owned<rd_kafka_topic_t, rd_kafka_topic_destroy> named(
      rd_kafka_topic_new(get(), topic.c_str(), nullptr));
  rd_kafka_resp_err_t error = rd_kafka_last_error();
  for (const Instant deadline = now() + creation_time; named && now() < deadline;) {
    const rd_kafka_metadata_t* found = nullptr;
    error = rd_kafka_metadata(get(), 0, named.get(), &found, milliseconds_in(start_timeout));
    if (error != RD_KAFKA_RESP_ERR_NO_ERROR) break;
    const Owned<const rd_kafka_metadata_t, rd_kafka_metadata_destroy> metadata(found);
    error = found->topic_cnt == 1 ? found->topics->err : RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
    if (error == RD_KAFKA_RESP_ERR_NO_ERROR) return found->topics->partition_cnt;
    if (error == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED) break;
    std::this_thread::sleep_for(stop_check_interval);
  }
  throw Error(fmt::format("Kafka's topic {}: {}", topic, rd_kafka_err2str(error)));
}

std::optional<std::string> Handle::fatal_error() const {
  std::array<char, 512> cause{};
  if (rd_kafka_fatal_error(get(), cause.data(), cause.size()) == RD_KAFKA_RESP_ERR_NO_ERROR)
    return std::nullopt;
  return properties_.without_secrets(cause.data());
}

}  // namespace plait::kafka
