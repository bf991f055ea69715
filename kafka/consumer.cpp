#include "kafka/consumer.hpp"

#include <span>
#include <utility>

#include <fmt/format.h>

#include "kafka/stop.hpp"

namespace plait::kafka {
namespace {

std::span<rd_kafka_topic_partition_t> items_of(const rd_kafka_topic_partition_list_t& list) {
  return {list.elems, static_cast<std::size_t>(list.cnt)};
}

/// A request can succeed as a whole, and fail for a partition.
rd_kafka_resp_err_t first_error(rd_kafka_resp_err_t error,
                                const rd_kafka_topic_partition_list_t* list) {
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR || list == nullptr) return error;
  for (const rd_kafka_topic_partition_t& item : items_of(*list)) {
    if (item.err != RD_KAFKA_RESP_ERR_NO_ERROR) return item.err;
  }
  return error;
}

void check_group(const std::string& group, rd_kafka_resp_err_t error) {
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR)
    throw Error(fmt::format("Kafka's group {}: {}", group, rd_kafka_err2str(error)));
}

}  // namespace

Consumer::Consumer(const Properties& properties, const InwardRoute& route, Log& log,
                   const Wakeup& wakeup)
    : route_(route),
      log_(log),
      wakeup_(wakeup),
      handle_(RD_KAFKA_CONSUMER, conf(properties), this, properties, log, wakeup),
      records_(rd_kafka_queue_new(handle_.get())),
      commits_(rd_kafka_queue_new(handle_.get())),
      cluster_(handle_.check_cluster()) {
  wakeup.watch(Queue(rd_kafka_queue_get_consumer(handle_.get())).get());
  wakeup.watch(records_.get());
  wakeup.watch(commits_.get());
  const List partitions(rd_kafka_topic_partition_list_new(0));
  for (const std::string& topic : route.topics) {
    rd_kafka_topic_partition_list_add_range(partitions.get(), topic.c_str(), 0,
                                            handle_.check_topic(topic) - 1);
  }
  check_group(route.group, fetch_committed(*partitions));
  if (route.from_now &&
      std::ranges::all_of(items_of(*partitions), [](const auto& item) { return item.offset < 0; }))
    start_at_end(*partitions);
  handle_.start();
}

Conf Consumer::conf(const Properties& properties) const {
  Conf made = properties.conf(route_.group);
  rd_kafka_conf_set_rebalance_cb(
      made.get(), [](rd_kafka_t*, rd_kafka_resp_err_t event,
                     rd_kafka_topic_partition_list_t* partitions, void* opaque) {
        Handle::owner_of<Consumer>(opaque).handle_rebalance(event, *partitions);
      });
  return made;
}

rd_kafka_resp_err_t Consumer::fetch_committed(rd_kafka_topic_partition_list_t& partitions) {
  return first_error(rd_kafka_committed(handle_.get(), &partitions, milliseconds_in(start_timeout)),
                     &partitions);
}

/// Left to auto.offset.reset, an idle partition would start at its end again after each stop.
void Consumer::start_at_end(rd_kafka_topic_partition_list_t& partitions) {
  for (rd_kafka_topic_partition_t& item : items_of(partitions)) {
    std::int64_t first = 0;
    check_group(route_.group,
                rd_kafka_query_watermark_offsets(handle_.get(), item.topic, item.partition, &first,
                                                 &item.offset, milliseconds_in(start_timeout)));
  }
  check_group(route_.group, rd_kafka_commit(handle_.get(), &partitions, 0));
}

void Consumer::join(std::function<void()> on_revoke) {
  on_revoke_ = std::move(on_revoke);
  const List topics(rd_kafka_topic_partition_list_new(0));
  for (const std::string& topic : route_.topics)
    rd_kafka_topic_partition_list_add(topics.get(), topic.c_str(), RD_KAFKA_PARTITION_UA);
  check_group(route_.group, rd_kafka_subscribe(handle_.get(), topics.get()));
}

void Consumer::leave() {
  const Queue closing(rd_kafka_queue_new(handle_.get()));
  const Owned<rd_kafka_error_t, rd_kafka_error_destroy> error(
      rd_kafka_consumer_close_queue(handle_.get(), closing.get()));
  for (const Instant deadline = now() + finish_timeout;
       !error && rd_kafka_consumer_closed(handle_.get()) == 0 && now() < deadline;)
    rd_kafka_queue_poll_callback(closing.get(), 10);
  if (rd_kafka_consumer_closed(handle_.get()) == 0) handle_.abandon();
}

void Consumer::handle_rebalance(rd_kafka_resp_err_t event,
                                rd_kafka_topic_partition_list_t& partitions) {
  if (event != RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS) {
    on_revoke_();
    rd_kafka_assign(handle_.get(), nullptr);
    return;
  }
  // librdkafka would leave a partition idle for good if it failed to fetch its offset.
  while (partitions.cnt > 0 && !stop_requested()) {
    const rd_kafka_resp_err_t error = fetch_committed(partitions);
    if (error == RD_KAFKA_RESP_ERR_NO_ERROR) break;
    log_.complain("offsets", fmt::format("cannot fetch the group's offsets: {}; trying again",
                                         rd_kafka_err2str(error)));
    wakeup_.wait();
  }
  for (rd_kafka_topic_partition_t& item : items_of(partitions)) {
    if (item.offset < 0) item.offset = RD_KAFKA_OFFSET_BEGINNING;
    const Queue fetched(rd_kafka_queue_get_partition(handle_.get(), item.topic, item.partition));
    rd_kafka_queue_forward(fetched.get(), records_.get());
  }
  rd_kafka_assign(handle_.get(), stop_requested() ? nullptr : &partitions);
  log_.tell(fmt::format("reading {} partition{}", partitions.cnt, partitions.cnt == 1 ? "" : "s"));
}

void Consumer::complain_of(const rd_kafka_message_t& error) {
  log_.complain(rd_kafka_err2name(error.err),
                fmt::format("Kafka: {}", rd_kafka_message_errstr(&error)));
}

Fetched Consumer::next() {
  while (Fetched fetched{rd_kafka_consume_queue(records_.get(), 0)}) {
    if (fetched->err == RD_KAFKA_RESP_ERR_NO_ERROR) return fetched;
    complain_of(*fetched);
  }
  return nullptr;
}

void Consumer::serve() {
  handle_.poll();
  while (const Fetched error{rd_kafka_consumer_poll(handle_.get(), 0)}) {
    if (error->err == RD_KAFKA_RESP_ERR_NO_ERROR) throw Error("a record came by the wrong queue");
    complain_of(*error);
  }
  if (const auto cause = handle_.fatal_error()) throw Error("Kafka: " + *cause);
}

void Consumer::poll_commit() {
  const Owned<rd_kafka_event_t, rd_kafka_event_destroy> answer(
      rd_kafka_queue_poll(commits_.get(), 0));
  if (answer) {
    handle_commit(first_error(rd_kafka_event_error(answer.get()),
                              rd_kafka_event_topic_partition_list(answer.get())));
  }
}

void Consumer::commit(const Offsets& offsets, std::function<void(bool)> done) {
  on_commit_ = std::move(done);
  const List list(rd_kafka_topic_partition_list_new(0));
  for (const auto& [partition, offset] : offsets) {
    rd_kafka_topic_partition_list_add(list.get(), partition.first.c_str(), partition.second)
        ->offset = offset;
  }
  const rd_kafka_resp_err_t error =
      rd_kafka_commit_queue(handle_.get(), list.get(), commits_.get(), nullptr, nullptr);
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR) handle_commit(error);
}

void Consumer::handle_commit(rd_kafka_resp_err_t error) {
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR && error != RD_KAFKA_RESP_ERR_REBALANCE_IN_PROGRESS)
    log_.complain("commit", fmt::format("cannot commit offsets: {}", rd_kafka_err2str(error)));
  std::exchange(on_commit_, {})(error == RD_KAFKA_RESP_ERR_NO_ERROR);
}

}  // namespace plait::kafka
