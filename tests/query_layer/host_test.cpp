// The hosting of queries, against a fake of pub/sub and without a broker.
#include "query_layer/cluster/host.hpp"

#include <doctest/doctest.h>

#include "lone_overlay.hpp"
#include "protocol/refusal.hpp"
#include "query_layer/cluster/runner.hpp"

namespace plait::query_layer {
namespace {

/// It serves one subscription, and is its own account.
class FakePubSub final : public PubSub, public Account {
 public:
  void send(std::string_view payload, WallTime taken) {
    Bytes record;
    protocol::append_record(record, {.topic = "in", .payload = payload});
    const protocol::Selection one(protocol::run_of(0));
    const wire::Provenance provenance(PublisherId{1}, sent_ + 1, BrokerId{1}, Incarnation{1}, sent_,
                                      taken.time_since_epoch().count());
    ++sent_;
    queue_.emplace_back(Messages{
        {BrokerId{1}, {}}, std::make_shared<const protocol::Batch>(provenance, one, record), one});
    listener.on_news();
  }

  AccountPtr log_in(const std::string& /*user*/, bool /*needs_password*/) override {
    return {AccountPtr(), this};
  }
  void publish(const protocol::Batch& results, std::uint64_t /*epoch*/, Published done,
               Now /*now*/) override {
    results.present().for_each([&](std::size_t index) {
      published.push_back(
          fmt::format("{} {}", results.message(index).topic, results.message(index).payload));
    });
    done({}, "");
  }
  void publish_watermark(std::string_view /*topic*/, PublisherId /*publisher*/,
                         const LeastTime& /*least*/) override {}
  void report_loss(std::string_view /*topic*/, std::string_view /*origin*/,
                   Instant /*now*/) override {}
  [[nodiscard]] Fence fence(const std::set<BrokerId>& /*audience*/) const override { return {}; }
  [[nodiscard]] bool passed(const Fence& /*fence*/) const override { return true; }
  [[nodiscard]] bool had_publish() const override { return sent_ > 0; }

  [[nodiscard]] const std::string& user() const override { return user_; }
  void require_subscribe(std::string_view pattern) const override {
    if (pattern == forbidden)
      throw protocol::Refusal(wire::RefusalCause::not_authorized, "forbidden");
  }
  void require_publish(std::string_view topic) const override { require_subscribe(topic); }
  [[nodiscard]] std::unique_ptr<Subscription> subscribe(const Subscription::Request& /*request*/,
                                                        Subscription::Listener given,
                                                        Instant /*now*/) const override {
    listener = std::move(given);
    return std::make_unique<Queue>(*this);
  }

  std::string forbidden;
  std::vector<std::string> published;
  mutable Subscription::Listener listener;

 private:
  class Queue final : public Subscription {
   public:
    explicit Queue(const FakePubSub& fake) : fake_(fake) {}

    std::optional<News> take(Instant /*now*/) override {
      if (taken_ == fake_.queue_.size()) return std::nullopt;
      return fake_.queue_[taken_++];
    }
    void advance(Instant /*now*/) override {}
    void repeat_retained(Instant /*now*/) override {}
    void watch_time() override {}
    [[nodiscard]] Status status() const override {
      return {.queued = fake_.queue_.size(), .taken = taken_, .oldest = never};
    }
    [[nodiscard]] History history() const override { return {}; }
    [[nodiscard]] wire::FieldNoticeT field_notice(Instant /*now*/) const override { return {}; }
    [[nodiscard]] protocol::Position position(protocol::Position taken) const override {
      return taken;
    }

   private:
    const FakePubSub& fake_;
    std::size_t taken_ = 0;
  };

  std::string user_ = "ada";
  std::uint64_t sent_ = 0;
  std::vector<News> queue_;
};

struct HostedQuery {
  explicit HostedQuery(const std::string& sql)
      : runner(
            host, {.id = 1, .sql = sql, .into = "out"}, {1, 1, 0}, Runner::Start::first, nullptr,
            [] {}, lone.now) {
    runner.connect({}, lone.now.steady);
    pub_sub.listener.on_confirmed({});
  }

  void run_for(Duration span) {
    Now& now = lone.now;
    for (const Instant end = now.steady + span; now.steady < end;
         now = {now.steady + 1ms, now.wall + 1ms}) {
      host.publish(now);
      host.consume(now);
      while (TaskPtr task = host.dataflow().poll_task(now.steady)) {
        task->run();
        host.dataflow().finish(std::move(task), 0s, now.steady);
      }
    }
  }

  testing::LoneOverlay lone;
  RuntimeOptions options;
  FakePubSub pub_sub;
  Host host{options, pub_sub, lone.overlay, lone.router, lone.random};
  Runner runner;
};

}  // namespace

TEST_CASE("a watermark closes a window, behind the messages that came before it") {
  HostedQuery query(
      "SELECT SUM(v) AS total FROM \"in\" WHERE v > 0 GROUP BY TUMBLE($time, INTERVAL '1' MINUTE)");
  const WallTime start = query.lone.now.wall;
  query.pub_sub.send(R"({"v": 2})", start);
  query.run_for(100ms);
  CHECK(query.runner.receiving());
  CHECK(query.pub_sub.published.empty());

  query.pub_sub.send(R"({"v": 3})", start);
  query.pub_sub.listener.on_watermark(
      {{BrokerId{1}, {}}, std::chrono::time_point_cast<protocol::Micros>(start + 2min)});
  query.run_for(100ms);
  REQUIRE(query.pub_sub.published.size() == 1);
  CHECK(query.pub_sub.published[0].starts_with("out {"));
  CHECK(query.pub_sub.published[0].find(R"("total":5)") != std::string::npos);
}

TEST_CASE("a query stops when its user loses the right to its input") {
  HostedQuery query("SELECT v FROM \"in\"");
  query.pub_sub.send(R"({"v": 1})", query.lone.now.wall);
  query.run_for(100ms);
  CHECK(query.pub_sub.published == std::vector<std::string>{R"(out {"v":1})"});

  query.pub_sub.forbidden = "in";
  query.host.handle_reload(query.lone.now.steady);
  CHECK(query.runner.failure() == "forbidden");
  CHECK(query.host.size() == 0);
}

}  // namespace plait::query_layer
