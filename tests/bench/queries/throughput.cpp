// The runtime on one thread, from JSON text to JSON text, with every answer checked against SQLite.
#include <ctime>

#include "auction_site.hpp"
#include "parts.hpp"
#include "query_layer/runtime/dataflow.hpp"
#include "sql_reference.hpp"

namespace plait::query_bench {
namespace {

using testing::JsonLines;

struct Question {
  std::string_view name;
  std::string_view plait;
  std::string_view sqlite;
};

constexpr auto nexmark_questions = std::to_array<Question>({
    {"0, pass through", "SELECT auction, bidder, price, ts FROM bid", "SELECT * FROM bids"},
    {"1, currency", "SELECT auction, bidder, 0.908 * price AS price, ts FROM bid",
     "SELECT auction, bidder, 0.908 * price AS price, ts FROM bids"},
    {"2, selection", "SELECT auction, price FROM bid WHERE auction % 123 = 0",
     "SELECT auction, price FROM bids WHERE auction % 123 = 0"},
    {"5, hot items",
     "SELECT auction, COUNT(*) AS num FROM bid GROUP BY HOP(ts, INTERVAL '2' SECOND, INTERVAL '10' "
     "SECOND), auction ORDER BY num DESC, auction LIMIT 1",
     "SELECT auction, num FROM (SELECT auction, COUNT(*) AS num, ROW_NUMBER() OVER (PARTITION BY "
     "ts / 2000 - column1 ORDER BY COUNT(*) DESC, auction) AS place "
     "FROM bids, (VALUES (0), (1), (2), (3), (4)) GROUP BY ts / 2000 - column1, auction) WHERE "
     "place = 1"},
    {"7, highest bid",
     "SELECT b.auction, b.price, b.bidder FROM bid b JOIN (SELECT MAX(price) AS top, window_end "
     "FROM bid GROUP BY TUMBLE(ts, INTERVAL '10' SECOND)) m "
     "ON b.price = m.top AND b.ts >= m.window_end - INTERVAL '10' SECOND AND b.ts < m.window_end",
     "SELECT auction, price, bidder FROM (SELECT *, MAX(price) OVER (PARTITION BY ts / 10000) AS "
     "top FROM bids) WHERE price = top"},
    {"8, new users",
     "SELECT p.id, p.name FROM (SELECT id, name, window_start FROM person GROUP BY TUMBLE(ts, "
     "INTERVAL '10' SECOND), id, name) p "
     "JOIN (SELECT seller, window_start FROM auction GROUP BY TUMBLE(ts, INTERVAL '10' SECOND), "
     "seller) a ON p.id = a.seller AND p.window_start = a.window_start",
     "SELECT j->>'id' AS id, j->>'name' AS name FROM person WHERE (j->>'id', (j->>'ts') / 10000) "
     "IN (SELECT j->>'seller', (j->>'ts') / 10000 FROM auction)"},
});

constexpr Question keyed_aggregate{
    "keyed aggregate",
    "SELECT UNIX_MILLIS(window_start) AS w, auction, COUNT(*) AS n, SUM(price) AS total, "
    "MAX(price) AS top FROM bid GROUP BY TUMBLE(ts, INTERVAL '10' SECOND), auction",
    "SELECT (j->>'ts') / 10000 * 10000 AS w, j->>'auction' AS auction, COUNT(*) AS n, "
    "SUM(j->>'price') AS total, MAX(j->>'price') AS top FROM bid GROUP BY 1, 2"};

double cpu_seconds() {
  return static_cast<double>(std::clock()) / CLOCKS_PER_SEC;
}

/// The same events as a broker's batches, and as SQLite's tables of JSON text.
/// A time after that of every event.
constexpr WallTime later = std::chrono::sys_days(std::chrono::year(2040) / 1 / 1);

class Workload {
 public:
  explicit Workload(std::size_t count) {
    const std::vector<AuctionEvent> events = auction_events(count);
    for (const std::string_view topic : {"person", "auction", "bid"}) {
      JsonLines texts;
      for (const AuctionEvent& event : events) {
        if (event.topic == topic) texts.push_back(event.json);
      }
      sqlite.load(std::string(topic), texts);
    }
    sqlite.rows(
        "CREATE VIEW bids AS SELECT j->>'auction' AS auction, j->>'bidder' AS bidder, j->>'price' "
        "AS price, j->>'ts' AS ts FROM bid");
    for (std::size_t first = 0; first < count; first += 500) {
      std::map<std::string_view, std::pair<Bytes, std::size_t>> records;
      for (const AuctionEvent& event :
           std::span(events).subspan(first, std::min<std::size_t>(500, count - first))) {
        protocol::append_record(records[event.topic].first,
                                {.topic = event.topic, .payload = event.json});
        ++records[event.topic].second;
      }
      for (const auto& [topic, batch] : records) {
        const protocol::Selection all(protocol::run_between(0, batch.second));
        batches_.push_back(std::make_shared<const protocol::Batch>(
            wire::Provenance({}, 0, {}, {}, 500 * batches_.size(),
                             later.time_since_epoch().count()),
            all, batch.first));
      }
    }
  }

  struct Answer {
    JsonLines rows;
    /// Of the topics that the query reads.
    std::size_t events = 0;
    double seconds = 0;
  };

  [[nodiscard]] Answer by_plait(std::string_view sql) const {
    Answer answer{.seconds = -cpu_seconds()};
    query_layer::Dataflow dataflow({});
    const query_layer::QueryId id = dataflow.add(query_layer::plan_query(sql), {}, {});
    const auto feed = [&](const query_layer::News& news, std::string_view topic) {
      bool wanted = false;
      for (const query_layer::FeedId each : dataflow.feeds_of(id)) {
        if (!topic.empty() && dataflow.scan_of(each).pattern != topic) continue;
        dataflow.push(each, news, {});
        wanted = true;
      }
      while (query_layer::TaskPtr task = dataflow.poll_task({})) {
        task->run();
        dataflow.finish(std::move(task), {}, {});
        while (const query_layer::ChunkPtr chunk = dataflow.take_results(id)) {
          query_layer::for_each_result(
              *chunk, [&](std::string_view json) { answer.rows.emplace_back(json); });
        }
      }
      return wanted;
    };
    for (const protocol::BatchPtr& batch : batches_) {
      if (feed(query_layer::Messages{{}, batch, batch->present()}, batch->message(0).topic))
        answer.events += batch->present().size();
    }
    feed(query_layer::End(), {});
    answer.seconds += cpu_seconds();
    return answer;
  }

  testing::SqlReference sqlite;

 private:
  std::vector<protocol::BatchPtr> batches_;
};

void require_equal(const Question& question, const JsonLines& ours, const JsonLines& theirs) {
  if (theirs.empty() || testing::comparable(ours) != testing::comparable(theirs)) {
    throw std::runtime_error(fmt::format("query {}: its {} rows are not SQLite's {}", question.name,
                                         ours.size(), theirs.size()));
  }
}

}  // namespace

void nexmark(const Options& options) {
  Workload workload(options.events);
  fmt::print("query               events read   results  events per CPU second\n");
  for (const Question& question : nexmark_questions) {
    const auto [rows, events, seconds] = workload.by_plait(question.plait);
    require_equal(question, rows, workload.sqlite.rows(std::string(question.sqlite)));
    fmt::print("{:18}{:13}{:10}{:23.0f}\n", question.name, events, rows.size(),
               static_cast<double>(events) / seconds);
  }
}

void against_sqlite(const Options& options) {
  Workload workload(options.events);
  std::array<double, 5> ratios{};
  fmt::print("events per CPU second: Plait    SQLite  ratio\n");
  for (double& ratio : ratios) {
    const auto [rows, events, seconds] = workload.by_plait(keyed_aggregate.plait);
    const double start = cpu_seconds();
    const JsonLines theirs = workload.sqlite.rows(std::string(keyed_aggregate.sqlite));
    ratio = (cpu_seconds() - start) / seconds;
    require_equal(keyed_aggregate, rows, theirs);
    const double rate = static_cast<double>(events) / seconds;
    fmt::print("{:28.0f}{:10.0f}{:7.2f}\n", rate, rate / ratio, ratio);
  }
  std::ranges::sort(ratios);
  fmt::print("median ratio: {:.2f}\n", ratios[2]);
}

}  // namespace plait::query_bench
