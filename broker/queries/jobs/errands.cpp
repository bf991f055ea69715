#include "broker/queries/jobs/errands.hpp"

#include "broker/queries/client_query.hpp"
#include "query_layer/sql/parts.hpp"

namespace plait::broker::queries {
namespace {

constexpr std::size_t harvest_backlog = 1 * MiB;

}  // namespace

class Errands::Errand final : private Tenant {
 public:
  Errand(Context& context, const Holder& job, const letters::ErrandT& order, Now now)
      : context_(context), job_(job), ticket_(order.ticket), user_(order.user) {
    try {
      Launch launch = launch_for({.query = order.sql,
                                  .lateness_ns = order.lateness_ns,
                                  .idle_ns = order.idle_ns,
                                  .from = order.from,
                                  .until_ns = std::max<std::int64_t>(order.until_ns, 1)});
      launch.plan = query_layer::plan_part(order.sql, {order.of, order.index});
      id_ = context.host.start(launch, *this, now);
    } catch (const protocol::InputError& error) {
      handle_failure(error.what(), now.steady);
    }
  }
  ~Errand() override {
    if (id_ != QueryId::none) context_.host.stop(id_);
  }

  [[nodiscard]] bool over() const { return over_; }

 private:
  RightsPtr renew_rights() override { return context_.services.rights_of(user_); }
  [[nodiscard]] bool has_room(const ResultReader::Row& /*next*/) const override {
    return context_.post.backlog(job_) < harvest_backlog;
  }

  std::size_t write(ResultReader& results, Now /*now*/) override {
    letters::HarvestT harvest{.ticket = ticket_};
    query_layer::CellWriter out(harvest.rows);
    std::size_t count = 0;
    for (; !results.empty() && harvest.rows.size() < protocol::full_batch_size;
         results.pop(), ++count) {
      out.time(results.front().stamp->time);
      out.text(results.front().json);
    }
    context_.post.send(job_, std::move(harvest));
    return count;
  }

  void handle_receiving(const std::vector<std::string>& /*unreachable*/) override {}
  void handle_end(Instant /*now*/) override {
    over_ = true;
    context_.post.send(
        job_, letters::HarvestT{.ticket = ticket_,
                                .tally = context_.host.dataflow().figures(id_).tally.counts()});
  }
  void handle_failure(const std::string& reason, Instant /*now*/) override {
    over_ = true;
    context_.post.send(job_, letters::HarvestT{.ticket = ticket_, .failure = reason});
    if (id_ != QueryId::none) context_.host.stop(std::exchange(id_, QueryId::none));
  }

  Context& context_;
  Holder job_;
  std::uint64_t ticket_;
  std::string user_;
  QueryId id_{};
  bool over_ = false;
};

Errands::Errands(Context& context) : context_(context) {}

Errands::~Errands() = default;

void Errands::handle(const Holder& from, const letters::ErrandT& order, Now now) {
  errands_.erase({from, order.ticket});
  if (!order.sql.empty())
    errands_[{from, order.ticket}] = std::make_unique<Errand>(context_, from, order, now);
}

void Errands::sweep() {
  std::erase_if(errands_, [&](const auto& entry) {
    const Holder& job = entry.first.first;
    const wire::LinkStateT* record = context_.services.overlay.roster().find(job.broker());
    return entry.second->over() || record == nullptr || record->forgotten ||
           record->incarnation != job.run();
  });
}

}  // namespace plait::broker::queries
