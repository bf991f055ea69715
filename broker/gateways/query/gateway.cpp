#include "broker/gateways/query/gateway.hpp"

#include "records/report_json.hpp"

namespace plait::broker::query {

namespace {

using query_layer::ResultReader;

/// A query that runs at this broker for one client's subscription, and sends it the results.
class SessionSink final : public ClientQuery, private query_layer::Sink {
 public:
  SessionSink(Client& client, query_layer::Host& host, ResultChannel channel,
              const wire::SubscribeT& request, Now now)
      : client_(client),
        host_(host),
        channel_(std::move(channel)),
        id_(host.start(query_layer::launch_for(request), *this, now)) {}
  ~SessionSink() override { host_.stop(id_); }

  void confirm() override {
    if (unreachable_) channel_.confirm(*unreachable_);
  }
  [[nodiscard]] std::string report(Instant now) const override {
    return records::json_text(host_.report(id_, now));
  }

 private:
  query_layer::AccountPtr renew_rights() override { return client_.account_for(channel_.rights()); }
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

  void handle_change(Instant now) override {
    const std::uint64_t missed = host_.dataflow().figures(id_).tally.missed();
    if (missed > missed_) channel_.report_gap(missed - missed_, now);
    missed_ = missed;
  }
  void handle_receiving(const std::vector<std::string>& unreachable) override {
    unreachable_ = unreachable;
    confirm();
  }
  void handle_end(Instant now) override { channel_.end(now); }
  void handle_failure(const std::string& reason, Instant /*now*/) override {
    channel_.fail(reason);
  }

  Client& client_;
  query_layer::Host& host_;
  ResultChannel channel_;
  std::optional<std::vector<std::string>> unreachable_;
  std::uint64_t missed_ = 0;
  query_layer::QueryId id_;
};

}  // namespace

void Gateway::handle_subscribe(Session& session, const wire::SubscribeT& request, Now now) {
  if (const auto held = session.queries.find(request.id); held != session.queries.end())
    return held->second->confirm();
  ResultChannel channel(overlay_, host_.random(), session, request.id);
  session.queries.emplace(request.id, request.spread
                                          ? jobs_.start(std::move(channel), request)
                                          : std::make_unique<SessionSink>(
                                                client_, host_, std::move(channel), request, now));
}

void Gateway::handle_reload(Now now) {
  host_.handle_reload(now.steady);
  unit_manager_.handle_reload();
}

}  // namespace plait::broker::query
