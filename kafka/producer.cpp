#include "kafka/producer.hpp"

#include <fmt/format.h>

#include "protocol/base/back_off.hpp"
#include "protocol/base/limits.hpp"

namespace plait::kafka {
namespace {

/// These are within librdkafka's own limits, so its queue is never full.
constexpr std::size_t max_waiting_records = 50'000;
constexpr std::size_t max_waiting_bytes = 32 * MiB;
constexpr protocol::BackOff reopening{100ms, 10s};

/// Whether Kafka objects to a record, and no second try can help.
bool blames_record(rd_kafka_resp_err_t error) {
  return error == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE ||
         error == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE ||
         error == RD_KAFKA_RESP_ERR_INVALID_RECORD ||
         error == RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP || error == RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION;
}

}  // namespace

Producer::Producer(const Properties& properties, const std::string& topic, Log& log,
                   const Wakeup& wakeup)
    : properties_(properties), log_(log), wakeup_(wakeup) {
  open();
  handle_->check_cluster();
  if (!topic.empty()) handle_->check_topic(topic);
  handle_->start();
}

void Producer::open() {
  Conf conf = properties_.conf("");
  rd_kafka_conf_set_dr_msg_cb(conf.get(),
                              [](rd_kafka_t*, const rd_kafka_message_t* report, void* opaque) {
                                Handle::owner_of<Producer>(opaque).handle_report(
                                    *static_cast<Entry*>(report->_private), report->err);
                              });
  handle_.emplace(RD_KAFKA_PRODUCER, std::move(conf), this, properties_, log_, wakeup_);
}

bool Producer::has_room() const {
  return window_.size() < max_waiting_records && bytes_ < max_waiting_bytes;
}

void Producer::add(Record record) {
  bytes_ += record.size();
  window_.push_back({std::move(record)});
}

void Producer::advance() {
  if (!handle_ && now() >= open_at_) {
    open();
    handle_->start();
  }
  if (!handle_) return;
  handle_->poll();
  for (; !window_.empty() && window_.front().done; ++first_) {
    bytes_ -= window_.front().record.size();
    window_.pop_front();
    pause_ = {};
  }
  send();
  if (!failures_.empty() || handle_->fatal_error()) recover();
}

void Producer::send() {
  for (next_ = std::max(next_, first_); next_ < end() && failures_.empty(); ++next_) {
    if (suspects_in_flight_ >= burst_) return;
    Entry& entry = window_[next_ - first_];
    if (entry.done) continue;
    const rd_kafka_resp_err_t error = produce(entry);
    if (error == RD_KAFKA_RESP_ERR_NO_ERROR) {
      if (entry.suspect) ++suspects_in_flight_;
    } else if (blames_record(error)) {
      leave_out(entry, error);
    } else {
      failures_.push_back({&entry, error});
    }
  }
}

rd_kafka_resp_err_t Producer::produce(Entry& entry) {
  Record& record = entry.record;
  Owned<rd_kafka_headers_t, rd_kafka_headers_destroy> headers(
      rd_kafka_headers_new(record.headers.size()));
  for (const auto& [name, value] : record.headers) {
    rd_kafka_header_add(headers.get(), name.data(), std::ssize(name),
                        value ? value->data() : nullptr, value ? std::ssize(*value) : 0);
  }
  const std::int64_t time = record.time.time_since_epoch() / 1ms;
  const auto parts = std::to_array<rd_kafka_vu_t>({
      {RD_KAFKA_VTYPE_TOPIC, {.cstr = record.topic.c_str()}},
      {RD_KAFKA_VTYPE_KEY, {.mem = {record.key.data(), record.key.size()}}},
      {RD_KAFKA_VTYPE_VALUE,
       {.mem = {record.value ? record.value->data() : nullptr,
                record.value ? record.value->size() : 0}}},
      {RD_KAFKA_VTYPE_HEADERS, {.headers = headers.get()}},
      {RD_KAFKA_VTYPE_TIMESTAMP, {.i64 = time}},
      {RD_KAFKA_VTYPE_OPAQUE, {.ptr = &entry}},
  });
  const Owned<rd_kafka_error_t, rd_kafka_error_destroy> error(
      rd_kafka_produceva(handle_->get(), parts.data(), parts.size()));
  if (error) return rd_kafka_error_code(error.get());
  std::ignore = headers.release();
  return RD_KAFKA_RESP_ERR_NO_ERROR;
}

void Producer::handle_report(Entry& entry, rd_kafka_resp_err_t error) {
  if (entry.suspect) --suspects_in_flight_;
  entry.done = error == RD_KAFKA_RESP_ERR_NO_ERROR;
  if (!entry.done && error != RD_KAFKA_RESP_ERR__PURGE_QUEUE &&
      error != RD_KAFKA_RESP_ERR__PURGE_INFLIGHT)
    failures_.push_back({&entry, error});
}

void Producer::leave_out(Entry& entry, rd_kafka_resp_err_t error) {
  const Record& record = entry.record;
  log_.tell(left_out(record.source, record.time,
                     fmt::format("{} ({} bytes for {})", rd_kafka_err2str(error),
                                 record.value ? record.value->size() : 0, record.topic)));
  entry.done = true;
}

void Producer::recover() {
  // Requests that are under way get a moment, as what they carry would be written twice.
  constexpr Duration last_answers = 500ms;
  rd_kafka_purge(handle_->get(), RD_KAFKA_PURGE_F_QUEUE);
  rd_kafka_flush(handle_->get(), milliseconds_in(last_answers));
  std::string cause = handle_->fatal_error().value_or("");
  handle_.reset();
  suspects_in_flight_ = 0;
  next_ = first_;

  std::vector<Failure> blamed;
  for (const Failure& failure : std::exchange(failures_, {})) {
    if (blames_record(failure.error)) {
      blamed.push_back(failure);
    } else if (cause.empty()) {
      cause =
          fmt::format("topic {}: {}", failure.entry->record.topic, rd_kafka_err2str(failure.error));
    }
  }
  if (!blamed.empty()) return bisect(blamed);
  log_.complain("refused", fmt::format("Kafka refused records: {}; trying again", cause));
  pause_ = reopening.after(pause_);
  open_at_ = now() + pause_;
}

void Producer::bisect(const std::vector<Failure>& blamed) {
  const auto [first, error] = blamed.front();
  if (blamed.size() == 1 && first->suspect) return leave_out(*first, error);
  log_.complain("batch", fmt::format("Kafka refused a batch for {}: {}; trying it in parts",
                                     first->record.topic, rd_kafka_err2str(error)));
  for (Entry& entry : window_) entry.suspect = false;
  for (const Failure& failure : blamed) failure.entry->suspect = true;
  burst_ = std::max<std::size_t>(blamed.size() / 2, 1);
}

}  // namespace plait::kafka
