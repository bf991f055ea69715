#include "broker/queries/client_query.hpp"

#include "broker/admin/json.hpp"
#include "broker/queries/result_channel.hpp"

namespace plait::broker::queries {
namespace {

class SessionTenant final : public ClientQuery, private Tenant {
 public:
  SessionTenant(const Services& services, Host& host, Session& session,
                const wire::SubscribeT& request, Now now)
      : host_(host),
        channel_(services, session, request.id),
        id_(host.start(launch_for(request), *this, now)) {}
  ~SessionTenant() override { host_.stop(id_); }

  void confirm() override {
    if (unreachable_) channel_.confirm(*unreachable_);
  }
  [[nodiscard]] std::string report(Instant now) const override {
    return admin::json_text(host_.report(id_, now));
  }

 private:
  RightsPtr renew_rights() override { return channel_.rights(); }
  [[nodiscard]] bool has_room(const ResultReader::Row& /*next*/) const override {
    return channel_.has_room();
  }

  std::size_t write(ResultReader& results, Now now) override {
    Bytes records;
    const std::size_t count = results.append_records(
        records, ResultChannel::topic, [](const ResultReader::Row& /*row*/) { return true; });
    channel_.write(records, count, now);
    return count;
  }

  void handle_receiving(const std::vector<std::string>& unreachable) override {
    unreachable_ = unreachable;
    confirm();
  }
  void handle_end(Instant now) override { channel_.end(now); }
  void handle_failure(const std::string& reason, Instant /*now*/) override {
    channel_.fail(reason);
  }

  Host& host_;
  ResultChannel channel_;
  std::optional<std::vector<std::string>> unreachable_;
  QueryId id_;
};

}  // namespace

Launch launch_for(const wire::SubscribeT& request) {
  Launch launch{query_layer::plan_query(request.query),
                {query_layer::check_wait(Duration(request.lateness_ns)),
                 query_layer::check_wait(Duration(request.idle_ns))}};
  if (request.from.empty() && request.until_ns <= 0) return launch;
  history::Replay replay{
      protocol::Position::parse(request.from.empty() ? "earliest" : request.from)};
  if (request.until_ns > 0) replay.until = WallTime(Duration(request.until_ns));
  if (replay.until && replay.from.since > replay.until)
    throw protocol::InputError("`until` lies before `from`");
  launch.replay = std::move(replay);
  return launch;
}

std::unique_ptr<ClientQuery> run_for_client(const Services& services, Host& host, Session& session,
                                            const wire::SubscribeT& request, Now now) {
  return std::make_unique<SessionTenant>(services, host, session, request, now);
}

}  // namespace plait::broker::queries
