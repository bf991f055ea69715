#include "broker/queries/client_query.hpp"

#include <boost/json/serialize.hpp>

namespace plait::broker::queries {
namespace {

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

class SessionTenant final : public ClientQuery, private Tenant {
 public:
  SessionTenant(const Services& services, Host& host, Session& session,
                const wire::SubscribeT& request, Now now)
      : services_(services),
        host_(host),
        session_(session),
        subscription_(request.id),
        publisher_(PublisherId{services.random.next()}),
        trail_(std::make_shared<const std::vector<std::string>>(1, services.overlay.self().name)),
        id_(host.start(launch_for(request), *this, now)) {}
  ~SessionTenant() override { host_.stop(id_); }

  void confirm() override {
    if (unreachable_) session_.edge->handle_confirmed(session_, subscription_, *unreachable_);
  }
  [[nodiscard]] std::string report(Instant now) const override {
    return boost::json::serialize(host_.report(id_, now));
  }

 private:
  RightsPtr renew_rights() override { return session_.rights; }
  [[nodiscard]] bool has_room(const ResultReader::Row& /*next*/) const override {
    const qos::Backlog& backlog = session_.outbox.backlog();
    return backlog.bytes() < backlog.window();
  }

  std::size_t write(ResultReader& results, Now now) override {
    Bytes records;
    const std::size_t count = results.append_records(
        records, "$plait/results", [](const ResultReader::Row& /*row*/) { return true; });
    const protocol::Selection all(protocol::run_between(0, count));
    // A stream of its own, so that its offsets are not taken for those of the broker's.
    const wire::Provenance provenance(publisher_, written_ + 1, services_.overlay.self().id,
                                      Incarnation{static_cast<std::uint64_t>(publisher_)}, written_,
                                      now.wall.time_since_epoch().count());
    written_ += count;
    session_.outbox.add({{std::make_shared<const protocol::Batch>(provenance, all, records), all,
                          now.steady, trail_},
                         {{subscription_, protocol::run_between(0, count)}}},
                        now.steady);
    services_.connections.wake(session_.connection);
    return count;
  }

  void handle_receiving(const std::vector<std::string>& unreachable) override {
    unreachable_ = unreachable;
    confirm();
  }

  void handle_end(Instant now) override {
    session_.outbox.add(wire::EndedT{.subscription = subscription_}, now);
    services_.connections.wake(session_.connection);
  }

  void handle_failure(const std::string& reason, Instant /*now*/) override {
    session_.edge->handle_revoked(session_, subscription_, "the query stopped: " + reason);
    session_.queries.erase(SubscriptionId{subscription_});
  }

  const Services& services_;
  Host& host_;
  Session& session_;
  SubscriptionId subscription_;
  PublisherId publisher_;
  qos::Trail trail_;
  std::uint64_t written_ = 0;
  std::optional<std::vector<std::string>> unreachable_;
  QueryId id_;
};

}  // namespace

void run_for_client(const Services& services, Host& host, Session& session,
                    const wire::SubscribeT& request, Now now) {
  if (const auto held = session.queries.find(request.id); held != session.queries.end()) {
    held->second->confirm();
  } else {
    session.queries.emplace(request.id,
                            std::make_unique<SessionTenant>(services, host, session, request, now));
  }
}

}  // namespace plait::broker::queries
