#include "query_layer/cluster/job_tasks.hpp"

#include "query_layer/cluster/field_report.hpp"
#include "query_layer/sql/parts.hpp"

namespace plait::query_layer {
namespace {

constexpr std::size_t result_backlog = 1 * MiB;

}  // namespace

class JobTasks::JobTask final : private Sink {
 public:
  JobTask(Host& host, qos::ControlStream& stream, const Instance& job,
          const control::JobTaskT& order, Now now)
      : host_(host), stream_(stream), job_(job), request_id_(order.request_id), user_(order.user) {
    try {
      Launch launch = launch_for({.query = order.sql,
                                  .lateness_ns = order.lateness_ns,
                                  .idle_ns = order.idle_ns,
                                  .from = order.from,
                                  .until_ns = std::max<std::int64_t>(order.until_ns, 1)});
      launch.plan = plan_part(order.sql, {order.of, order.index});
      id_ = host.start(launch, *this, now);
    } catch (const protocol::InputError& error) {
      handle_failure(error.what(), now.steady);
    }
  }
  ~JobTask() override {
    if (id_ != QueryId::none) host_.stop(id_);
  }

  [[nodiscard]] bool over() const { return over_; }

 private:
  AccountPtr renew_rights() override { return host_.pub_sub().log_in(user_, false); }
  [[nodiscard]] bool has_room(const ResultReader::Row& /*next*/) const override {
    return stream_.backlog(job_) < result_backlog;
  }

  std::size_t write(ResultReader& results, Now /*now*/) override {
    control::TaskResultT result{.request_id = request_id_};
    CellWriter out(result.rows);
    std::size_t count = 0;
    for (; !results.empty() && result.rows.size() < protocol::full_batch_size;
         results.pop(), ++count) {
      out.time(results.front().stamp->time);
      out.text(results.front().json);
    }
    stream_.send(job_, std::move(result));
    return count;
  }

  void handle_change(Instant /*now*/) override {}
  void handle_receiving(const std::vector<std::string>& /*unreachable*/) override {}
  void handle_end(Instant now) override {
    over_ = true;
    stream_.send(job_, control::TaskResultT{.request_id = request_id_,
                                            .tally = host_.dataflow().figures(id_).tally.counts(),
                                            .fields = {notice_in(host_.report(id_, now))}});
  }
  void handle_failure(const std::string& reason, Instant /*now*/) override {
    over_ = true;
    stream_.send(job_, control::TaskResultT{.request_id = request_id_, .failure = reason});
    if (id_ != QueryId::none) host_.stop(std::exchange(id_, QueryId::none));
  }

  Host& host_;
  qos::ControlStream& stream_;
  Instance job_;
  std::uint64_t request_id_;
  std::string user_;
  QueryId id_{};
  bool over_ = false;
};

JobTasks::JobTasks(Host& host, qos::ControlStream& stream,
                   const overlay::LinkStateDatabase& link_state)
    : host_(host), stream_(stream), link_state_(link_state) {}

JobTasks::~JobTasks() = default;

void JobTasks::handle(const Instance& from, const control::JobTaskT& order, Now now) {
  job_tasks_.erase({from, order.request_id});
  if (!order.sql.empty())
    job_tasks_[{from, order.request_id}] =
        std::make_unique<JobTask>(host_, stream_, from, order, now);
}

void JobTasks::sweep() {
  std::erase_if(job_tasks_, [&](const auto& entry) {
    const Instance& job = entry.first.first;
    const wire::LinkStateT* record = link_state_.find(job.broker());
    return entry.second->over() || record == nullptr || record->forgotten ||
           record->incarnation != job.incarnation();
  });
}

}  // namespace plait::query_layer
