// A librdkafka producer or consumer. librdkafka reconnects by itself, and says much about it; this
// turns that into one cause at the start, and into a line now and then afterwards.
#pragma once

#include <optional>
#include <tuple>

#include "kafka/log.hpp"
#include "kafka/properties.hpp"
#include "kafka/wakeup.hpp"

namespace plait::kafka {

/// For each answer that a start needs.
inline constexpr Duration start_timeout = 10s;

using Queue = Owned<rd_kafka_queue_t, rd_kafka_queue_destroy>;

class Handle {
 public:
  /// `conf` has the callbacks of `owner`. Throws Error, as do the two checks.
  Handle(rd_kafka_type_t type, Conf conf, void* owner, const Properties& properties, Log& log,
         const Wakeup& wakeup);
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() = default;

  /// The owner, from the opaque argument of a callback.
  template <class Owner>
  static Owner& owner_of(void* opaque) {
    return *static_cast<Owner*>(static_cast<Handle*>(opaque)->owner_);
  }

  [[nodiscard]] rd_kafka_t* get() const { return kafka_.get(); }

  /// Waits for a broker, and gives the cluster's id.
  std::string check_cluster();
  /// Gives the number of its partitions.
  int check_topic(const std::string& topic);
  /// From now on, trouble is logged.
  void start() { started_ = true; }

  /// For the program's end: to destroy a consumer would wait for a coordinator that is away.
  void abandon() { std::ignore = kafka_.release(); }

  /// Runs the callbacks that are due.
  void poll() const { rd_kafka_poll(get(), 0); }
  /// Why it has become useless, if it has.
  [[nodiscard]] std::optional<std::string> fatal_error() const;

 private:
  /// A consumer has left its group by then, or has given that up.
  static void destroy(rd_kafka_t* kafka);
  void handle_error(rd_kafka_resp_err_t error, const char* reason);

  void* owner_;
  const Properties& properties_;
  Log& log_;
  bool started_ = false;
  /// Before the start.
  std::string cause_;
  bool hopeless_ = false;
  Owned<rd_kafka_t, destroy> kafka_;
};

}  // namespace plait::kafka
