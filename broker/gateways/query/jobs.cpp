#include "broker/gateways/query/jobs.hpp"

#include "protocol/base/text.hpp"
#include "protocol/refusal.hpp"
#include "query_layer/cluster/field_report.hpp"
#include "query_layer/cluster/host.hpp"
#include "query_layer/recovery/task_board.hpp"
#include "query_layer/sql/parts.hpp"
#include "records/report_json.hpp"

namespace plait::broker::query {
namespace {

constexpr std::size_t max_jobs = 64;
constexpr Duration job_step = 100ms;

}  // namespace

class Jobs::Job final : public ClientQuery {
 public:
  Job(Jobs& jobs, ResultChannel channel, const wire::SubscribeT& request)
      : jobs_(jobs),
        plan_(query_layer::plan_part(request.query, {protocol::partitions, 0})),
        channel_(std::move(channel)),
        order_{.request_id = std::uint64_t{++jobs.last_number_} << 32U,
               .sql = request.query,
               .of = protocol::partitions,
               .lateness_ns = request.lateness_ns,
               .idle_ns = request.idle_ns,
               .from = request.from,
               .until_ns = request.until_ns,
               .user = channel_.rights()->login().user},
        board_(protocol::partitions, jobs_.options_.speculate) {
    check_rights();
    jobs.jobs_.emplace(jobs.last_number_, this);
  }
  ~Job() override {
    jobs_.jobs_.erase(static_cast<std::uint32_t>(order_.request_id >> 32U));
    for (const auto& [worker, attempt] : attempts_)
      jobs_.stream_.send(worker, control::JobTaskT{.request_id = attempt.request_id});
  }

  void confirm() override { channel_.confirm({}); }
  [[nodiscard]] std::string report(Instant /*now*/) const override {
    boost::json::object report = tally_report(tally_);
    query_layer::add_to_report(report, fields_);
    report["history_read_percent"] = 100 * board_.done() / protocol::partitions;
    report["logs"] = nullptr;
    report["waiting_for"].emplace_array();
    return records::json_text(report);
  }

  void handle(const qos::Instance& from, const control::TaskResultT& result, Instant now) {
    const auto found = attempts_.find(from);
    if (found == attempts_.end() || found->second.request_id != result.request_id) return;
    if (!result.failure.empty()) return give_up_on(from, protocol::printable(result.failure));
    // Malformed rows throw now, and not while they are written.
    for (query_layer::CellReader in(result.rows); !in.empty(); in.text()) in.time();
    found->second.rows += result.rows;
    if (result.tally.empty()) return;
    const std::size_t task = board_.attempt_of(from)->task;
    rows_.at(task) = std::move(found->second.rows);
    tally_.add(query_layer::Tally::of(result.tally));
    // Every task searches the same messages.
    if (!result.fields.empty()) fields_ = result.fields.front();
    attempts_.erase(found);
    board_.finish(from, now);
    withdraw_obsolete();
  }

  /// A failure destroys the job. Returns when to call again.
  Instant advance(Now now) {
    try {
      check_rights();
      if (board_.done() < protocol::partitions) return hand_out(now.steady);
      write(now);
    } catch (const protocol::InputError& error) {
      channel_.fail(error.what());
    }
    return never;
  }

 private:
  struct Attempt {
    std::uint64_t request_id;
    Bytes rows{};
  };

  void check_rights() const {
    require_sources(*jobs_.client_.account_for(channel_.rights()), *plan_);
  }

  void give_up_on(const qos::Instance& worker, std::string reason) {
    shunned_.insert(worker);
    failure_ = std::move(reason);
    board_.fail(worker);
    withdraw_obsolete();
  }

  void withdraw_obsolete() {
    std::erase_if(attempts_, [&](const auto& entry) {
      if (board_.attempt_of(entry.first) != nullptr) return false;
      jobs_.stream_.send(entry.first, control::JobTaskT{.request_id = entry.second.request_id});
      return true;
    });
  }

  Instant hand_out(Instant now) {
    const qos::Membership& membership = jobs_.membership_;
    std::size_t size = 0;
    for (const Bytes& rows : rows_) size += rows.size();
    for (const auto& [worker, attempt] : attempts_) {
      size += attempt.rows.size();
      if (membership.lost(worker, now)) board_.fail(worker);
    }
    withdraw_obsolete();
    if (size > jobs_.options_.memory_limit)
      throw protocol::InputError(
          "its results pass the memory limit; without spreading they need none");

    std::vector<qos::Instance> workers;
    if (membership.hosting(membership.self().broker())) workers.push_back(membership.self());
    for (const qos::Membership::Candidate& each : membership.candidates())
      workers.push_back(each.instance);
    std::erase_if(workers, [&](const qos::Instance& each) { return shunned_.contains(each); });
    if (workers.empty() && attempts_.empty()) throw protocol::InputError(failure_);
    while (const std::optional<query_layer::TaskBoard::Attempt> next = board_.next(workers, now)) {
      order_.index = static_cast<std::uint8_t>(next->task);
      attempts_[next->worker] = {++order_.request_id};
      jobs_.stream_.send(next->worker, order_);
    }
    return std::min(board_.next_deadline(now), now + job_step);
  }

  void write(Now now) {
    using query_layer::CellReader;
    if (!unwritten_) {
      unwritten_.emplace(rows_.begin(), rows_.end());
      if (tally_.missed() > 0) channel_.report_gap(tally_.missed(), now.steady);
    }
    while (!ended_ && channel_.has_room()) {
      Bytes records;
      std::size_t count = 0;
      for (; count < protocol::max_batch_messages && records.size() < protocol::full_batch_size;
           ++count) {
        std::erase_if(*unwritten_, [](const CellReader& each) { return each.empty(); });
        if (unwritten_->empty()) break;
        CellReader& first =
            *std::ranges::min_element(*unwritten_, {}, [](CellReader each) { return each.time(); });
        first.time();
        protocol::append_record(records, {.topic = ResultChannel::topic, .payload = first.text()});
      }
      ended_ = count == 0;
      ended_ ? channel_.end(now.steady) : channel_.write(records, count, now);
    }
  }

  Jobs& jobs_;
  query_layer::StepPtr plan_;
  ResultChannel channel_;
  control::JobTaskT order_;
  query_layer::TaskBoard board_;
  std::map<qos::Instance, Attempt> attempts_;
  std::set<qos::Instance> shunned_;
  std::string failure_ = "no broker that takes queries can be reached";

  std::array<Bytes, protocol::partitions> rows_;
  query_layer::Tally tally_;
  wire::FieldNoticeT fields_;
  std::optional<std::vector<query_layer::CellReader>> unwritten_;
  bool ended_ = false;
};

std::unique_ptr<ClientQuery> Jobs::start(ResultChannel channel, const wire::SubscribeT& request) {
  // A bad request is refused here, before every worker does so.
  query_layer::launch_for(request);
  if (request.until_ns <= 0)
    throw protocol::InputError("only a query over a stretch of history is spread; give it an end");
  if (jobs_.size() >= max_jobs) {
    throw protocol::Refusal(wire::RefusalCause::limit,
                            fmt::format("the broker has its limit of {} spread queries", max_jobs));
  }
  auto job = std::make_unique<Job>(*this, std::move(channel), request);
  job->confirm();
  return job;
}

void Jobs::handle(const qos::Instance& from, const control::TaskResultT& result, Instant now) {
  if (const auto found = jobs_.find(static_cast<std::uint32_t>(result.request_id >> 32U));
      found != jobs_.end())
    found->second->handle(from, result, now);
}

void Jobs::advance(Now now) {
  wake_at_ = never;
  if (!jobs_.empty()) membership_.advance(now.steady);
  for (auto next = jobs_.begin(); next != jobs_.end();)
    wake_at_ = std::min(wake_at_, next++->second->advance(now));
}

}  // namespace plait::broker::query
