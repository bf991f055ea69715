// docs/monitoring.md lists these. Nothing is counted for their sake: a scrape reads what the layers
// keep anyway.
#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include "broker/node/admin/edge_reports.hpp"
#include "broker/node/admin/link_figures.hpp"
#include "broker/node/admin/reports.hpp"

namespace plait::broker::admin {
namespace {

using prometheus::ClientMetric;
using prometheus::MetricType;
using Labels = std::vector<ClientMetric::Label>;

class Exposition {
 public:
  /// Beyond this many, the series of one metric are merged into one whose labels are all "#other".
  static constexpr std::size_t max_series = 200;

  void count(const std::string& name, std::string_view help, auto value, Labels labels = {}) {
    series(name + "_total", help, MetricType::Counter, std::move(labels)).counter.value +=
        static_cast<double>(value);
  }
  /// Merged series have the greatest value, so a gauge with labels is the worse the higher it is.
  void gauge(const std::string& name, std::string_view help, auto value, Labels labels = {}) {
    double& held = series(name, help, MetricType::Gauge, std::move(labels)).gauge.value;
    held = std::max(held, static_cast<double>(value));
  }
  /// Calls for one series follow each other.
  ClientMetric& series(const std::string& name, std::string_view help, MetricType type,
                       Labels labels) {
    const auto [found, fresh] = families_.try_emplace(name);
    if (fresh) found->second = {"plait_" + name, std::string(help), type, {}};
    std::vector<ClientMetric>& all = found->second.metric;
    if (all.size() <= max_series && (all.empty() || all.back().label != labels)) {
      if (all.size() == max_series) {
        for (ClientMetric::Label& label : labels) label.value = "#other";
      }
      all.push_back({.label = std::move(labels)});
    }
    return all.back();
  }

  [[nodiscard]] std::string text() const {
    std::vector<prometheus::MetricFamily> all;
    all.reserve(families_.size());
    for (const auto& [name, family] : families_) all.push_back(family);
    return prometheus::TextSerializer().Serialize(all);
  }

 private:
  std::map<std::string, prometheus::MetricFamily> families_;
};

void expose_broker(Exposition& out, Layers& layers, Instant now) {
  const overlay::Self& self = layers.overlay.self();
  out.gauge(
      "info", "Always 1.", 1,
      {{"broker", self.name}, {"site", layers.options.overlay.site}, {"version", PLAIT_VERSION}});
  out.gauge("uptime_seconds", "Since the start.", (now - self.started.steady) / 1s);
  out.gauge("ready", "As /readyz.", unreadiness(layers).empty());
  out.gauge("clients", "Connected clients.", layers.clients());
  out.gauge("subscriptions", "Of this broker's clients.", layers.subscriptions.size());
  out.gauge("retained_bytes", "Of retained messages.", layers.retained.bytes());
  out.gauge("store_failing", "The store cannot be written.", !layers.storage.failure().empty());
  for (const auto& [file, end] : layers.options.expiries) {
    out.gauge("tls_expiry_timestamp_seconds", "When the first certificate or list in it expires.",
              end.time_since_epoch().count(), {{"file", file}});
  }
  for (const auto& [name, counter] : qos::counter_names)
    out.count(std::string(name), "A counter of plait status.", layers.counters.*counter);

  overlay::LinkStateDatabase& link_state = layers.overlay.link_state();
  out.gauge("brokers_reachable", "This one included.", link_state.graph().brokers.size());
  out.gauge("brokers_unreachable", "Those that have neither left nor been given up.",
            std::ranges::count_if(link_state.members(), [&](const auto& member) {
              return member.second.current() && !link_state.reachable(member.first);
            }));
  const boost::json::object offload = layers.offload.flows(now);
  out.gauge("loop_busy_ratio", "The share of the time that the loop works.",
            offload.at("utilisation").to_number<double>());
  out.gauge("overloaded", "It cannot keep up.", link_state.find(self.id)->load.overloaded());
  out.count("moves", "Of clients, queries and routes by offload.",
            offload.at("moves_made").to_number<double>());
}

void expose_flow(Exposition& out, const Layers& layers, Instant now) {
  out.gauge("memory_bytes", "What the broker has allocated.", layers.memory.used());
  out.gauge("memory_limit_bytes", "The limit on that.", layers.memory.limit());
  out.gauge("spilled_bytes", "Of the backlogs in the store.", layers.pages.bytes());
  out.count("turns", "Of the loop.", layers.turns.count());
  out.count("long_turns", "Those that took over 5 ms of processor time.",
            layers.turns.count() - layers.turns.count_up_to(5ms));
  for (const auto& [kind, holdups] :
       {std::pair("client", layers.holds.holdups()), std::pair("broker", layers.gate.holdups())}) {
    // Two clients may have one name.
    std::map<std::pair<std::string, std::string>, Instant> since;
    for (const Holdup& holdup : holdups) {
      Instant& earliest = since.try_emplace({holdup.name, holdup.topic}, now).first->second;
      earliest = std::min(earliest, holdup.since);
    }
    for (const auto& [names, start] : since) {
      out.gauge(fmt::format("{}_holding_back_seconds", kind),
                "How long it has slowed its publishers.", protocol::to_seconds(now - start),
                {{kind, names.first}, {"topic", names.second}});
    }
  }
}

void expose_transport(Exposition& out, const overlay::Link& link, Instant now) {
  const Labels labels{{"peer", link.name}};
  const LinkFigures figures = figures_of(link, now);
  out.gauge("link_transport", "0 is datagrams, 1 TCP by a setting and 2 TCP as a fallback.",
            (figures.datagrams ? 0 : 1) + (has_fallen_back(link) ? 1 : 0), labels);
  out.gauge("link_loss_ratio", "The share of the sent datagrams that is lost.", figures.loss,
            labels);
  out.gauge("link_repair_ratio", "The share of the budgeted bytes that is repair.",
            figures.repair_share, labels);
  if (figures.bandwidth.limited()) {
    out.gauge("link_bandwidth_bytes_per_second", "As measured when the link was full.",
              figures.bandwidth.bits_per_second / 8, labels);
  }
  const overlay::Transport::Totals& totals = link.transport.totals();
  out.count("link_datagram_sent_bytes", "Those of the sent bytes that went by datagrams.",
            totals.datagram_bytes_sent, labels);
  out.count("link_datagram_received_bytes", "Those of the received bytes that came by datagrams.",
            totals.datagram_bytes_received, labels);
  out.count("link_lost_packets", "Datagrams that were sent and did not arrive.",
            totals.packets_lost, labels);
  out.count("link_resent_symbols", "Sent again on this hop.", totals.symbols_resent, labels);
  out.count("link_repair_symbols", "Sent ahead of any loss.", totals.repair_symbols, labels);
  out.count("link_recovered_symbols", "Rebuilt here from the peer's repair symbols.",
            link.transport.symbols_recovered(), labels);
  out.count("link_fallbacks", "From datagrams to TCP.", totals.fallbacks, labels);
}

void expose_links(Exposition& out, Layers& layers, Instant now) {
  overlay::LinkStateDatabase& link_state = layers.overlay.link_state();
  std::map<std::string, wire::LinkHealth> peers;
  for (const overlay::PeerOptions& peer : layers.options.overlay.peers)
    peers[peer.name] = wire::LinkHealth::down;
  for (const wire::AdjacencyT& adjacency : link_state.find(layers.overlay.self().id)->links) {
    // An edge's record may still have a hub that it has only by id, or the hubs as a whole.
    if (const std::string name = shown_name(layers, adjacency.peer);
        !layers.uplink || peers.contains(name))
      peers[name] = adjacency.health;
  }
  for (const auto& [name, health] : peers) {
    const Labels labels{{"peer", name}};
    out.gauge("link_state", "0 is up, 1 suspect and 2 down.", static_cast<int>(health), labels);
    const overlay::Link* link = layers.uplink
                                    ? layers.uplink->hubs().link_to(name)
                                    : layers.overlay.links().find(protocol::broker_id(name));
    const overlay::Connection* connection = layers.connection_of(link);
    if (connection == nullptr) continue;
    if (const auto& round_trip = link->prober().round_trip(); round_trip.known()) {
      out.gauge("link_rtt_seconds", "The round trip.", protocol::to_seconds(round_trip.estimate()),
                labels);
    }
    out.count("link_sent_bytes", "Since the link came up.", link->bytes_sent(*connection), labels);
    out.count("link_received_bytes", "Since the link came up.", link->bytes_received(*connection),
              labels);
    out.gauge("link_queued_bytes", "Waiting to be sent.",
              layers.forwarder.queued_bytes(link->connection), labels);
    expose_transport(out, *link, now);
  }
}

/// An edge has series of its own only while something is amiss.
void expose_edges(Exposition& out, Layers& layers, Instant now) {
  if (layers.uplink) {
    out.gauge("uplink_up", "A hub serves this edge.", layers.uplink->hubs().serving() != nullptr);
    out.gauge("uplink_waiting", "Durable messages that have yet to be uploaded.",
              layers.uplink->uploader().waiting());
    return;
  }
  std::map<std::string, std::size_t> counts{{"serving", 0}, {"standby", 0}, {"away", 0}};
  for (const auto& [id, edge] : layers.edges.all()) {
    ++counts[std::string(state_of(*edge))];
    const Labels labels{{"edge", edge->link().name}};
    if (edge->away_since() != never) {
      out.gauge("edge_away_seconds", "Since it was last linked to this hub.",
                protocol::to_seconds(now - edge->away_since()), labels);
    }
    if (edge->backlog() >= 1 * MiB)
      out.gauge("edge_backlog_bytes", "What waits for it here.", edge->backlog(), labels);
  }
  for (const auto& [state, count] : counts)
    out.gauge("edges", "Of this hub.", count, {{"state", state}});
}

void expose_latency(Exposition& out, const qos::LatencyBook& book) {
  for (const auto& [key, page] : book.pages()) {
    const Labels labels{{"pattern", key.first}, {"origin", key.second}};
    const protocol::Histogram& latency = page.ever().latency;
    ClientMetric::Histogram& shown =
        out.series("latency_seconds", "From the origin to here.", MetricType::Histogram, labels)
            .histogram;
    shown.sample_count += latency.count();
    shown.sample_sum += page.seconds();
    shown.bucket.resize(latency_bounds.size());
    for (std::size_t at = 0; at < latency_bounds.size(); ++at) {
      shown.bucket[at].upper_bound = protocol::to_seconds(latency_bounds.at(at));
      shown.bucket[at].cumulative_count += latency.count_up_to(latency_bounds.at(at));
    }
    out.count("budget_missed", "Messages that came late or expired.", page.ever().missed, labels);
    if (page.budget() > 0s) {
      out.gauge("budget_seconds", "Of the newest message.", protocol::to_seconds(page.budget()),
                labels);
    }
  }
}

void expose_queries(Exposition& out, Layers& layers, Instant now) {
  for (const auto& [name, definition] : layers.catalog.all()) {
    const Labels labels{{"query", name}};
    for (const auto& [part, value] : layers.unit_manager.reports(name, now)) {
      const boost::json::object& report = value.as_object();
      if (report.empty()) continue;
      const auto number = [&](std::string_view member) {
        return report.contains(member) ? report.at(member).to_number<double>() : 0;
      };
      out.gauge("query_stopped", "It is not running.", report.at("state") != "running", labels);
      out.gauge("query_unprotected", "It has no backup.", !report.at("protected").as_bool(),
                labels);
      out.gauge("query_lag_seconds", "The wait of its oldest input.", number("lag_ms") / 1000,
                labels);
      out.count("query_rows_in", "Messages that passed its filters.", number("rows_in"), labels);
      out.count("query_rows_out", "Results.", number("rows_out"), labels);
    }
  }
}

void expose_queues(Exposition& out, Layers& layers, Instant now) {
  const boost::json::object reports = layers.work_queues.reports(now);
  for (const auto& [id, definition] : layers.queue_catalog.all()) {
    const boost::json::value* found = reports.if_contains(queues::text_of(id));
    if (found == nullptr) continue;
    const Labels labels{{"group", definition.group}, {"pattern", definition.pattern}};
    const auto number = [&](std::string_view member) {
      return found->at(member).is_number() ? found->at(member).to_number<double>() : 0;
    };
    out.gauge("queue_backlog", "Jobs that are not finished.", number("backlog"), labels);
    out.gauge("queue_out", "Jobs that are with members.", number("out"), labels);
    out.gauge("queue_oldest_age_seconds", "Of the oldest job that is not finished.",
              number("oldest_age_ms") / 1000, labels);
    out.gauge("queue_members", "Those that are there.", found->at("members").as_array().size(),
              labels);
    out.count("queue_dead_letters", "Jobs that have had their last try.", number("dead"), labels);
  }
}

}  // namespace

std::string metrics_report(Layers& layers, Instant now) {
  Exposition out;
  expose_broker(out, layers, now);
  expose_flow(out, layers, now);
  expose_links(out, layers, now);
  expose_edges(out, layers, now);
  expose_latency(out, layers.latencies);
  expose_queries(out, layers, now);
  expose_queues(out, layers, now);
  return out.text();
}

}  // namespace plait::broker::admin
