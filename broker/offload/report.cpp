#include "broker/offload/offload.hpp"
#include "records/report_json.hpp"

namespace plait::broker::offload {
namespace {

namespace json = boost::json;

constexpr std::size_t flows_shown = 100;

using records::rounded;

json::array describe_flows(qos::FlowMeter& meter, const overlay::LinkStateDatabase& link_state) {
  constexpr std::array uses{"take", "deliver", "send", "relay", "query"};
  json::array flows;
  std::vector<const qos::FlowCache::Flow*> hottest = meter.cache().ranked();
  hottest.resize(std::min(hottest.size(), flows_shown));
  std::ranges::stable_sort(hottest, std::greater(), &qos::FlowCache::Flow::cost);
  for (const qos::FlowCache::Flow* flow : hottest) {
    json::object work;
    for (std::size_t use = 0; use < uses.size(); ++use)
      work[uses.at(use)] = rounded(flow->share(static_cast<qos::Use>(use)));
    const bool query = flow->share(qos::Use::query) > 0;
    std::string name(flow->topic().substr(query ? 1 : 0));
    if (flow->topic_size == flow->topic_start.size()) {
      // It may have been cut in the middle of a character.
      while (!protocol::is_utf8(name)) name.pop_back();
      name += "...";
    }
    flows.push_back(
        json::object{{"topic", records::text_or_null(query ? "" : name)},
                     {"query", records::text_or_null(query ? name : "")},
                     {"origin", link_state.name_of(flow->origin)},
                     {"share", rounded(std::min(flow->cost() / meter.cache().total(), 1.0))},
                     {"work", std::move(work)},
                     {"limited", meter.throttle().limits(flow->lane)}});
  }
  return flows;
}

json::array describe_moves(const Moves& moves, Instant now) {
  constexpr std::array kinds{"clients", "query", "route"};
  json::array all;
  for (const MovePtr& move : moves.recent()) {
    std::string subject = move->subject;
    while (!protocol::is_utf8(subject)) subject.pop_back();
    json::object each{{"kind", kinds.at(static_cast<std::size_t>(move->kind))},
                      {"subject", records::text_or_null(subject)},
                      {"to", move->to},
                      {"reason", move->reason},
                      {"age_s", rounded(protocol::to_seconds(now - move->at))}};
    if (move->kind == Move::Kind::clients) {
      each.insert({{"invited", move->invited},
                   {"gone", move->gone},
                   {"stayed", move->stayed},
                   {"hindrance", records::text_or_null(move->hindrance)}});
    }
    all.push_back(std::move(each));
  }
  return all;
}

std::string_view state_of(const wire::Load& load) {
  if (load.overloaded()) return "overloaded";
  if (load.closed()) return "closed";
  return load.reserve() ? "standby" : "normal";
}

}  // namespace

json::object Offload::flows(Instant now) {
  std::map<std::string, const wire::LinkStateT*> records;
  for (const BrokerId broker : overlay_.link_state().fellows())
    records[overlay_.link_state().name_of(broker)] = overlay_.link_state().find(broker);
  json::array brokers;
  json::array links;
  for (const auto& [name, record] : records) {
    const wire::Load& load = record->load;
    brokers.push_back(
        json::object{{"name", name},
                     {"state", state_of(load)},
                     {"capacity", rounded(load.capacity())},
                     {"load", rounded(load.capacity() > 0 ? load.used() / load.capacity() : 0)},
                     {"busy_workers", rounded(load.workers())},
                     {"address", records::text_or_null(protocol::printable(record->address))}});
    for (const wire::LinkLoad& link : record->link_loads) {
      if (link.capacity() <= 0 || link.used() <= LoadGauge::full * link.capacity()) continue;
      links.push_back(json::object{{"from", name},
                                   {"to", overlay_.link_state().name_of(link.peer())},
                                   {"load", rounded(link.used() / link.capacity())}});
    }
  }
  std::map<std::string, std::size_t> by_home;
  for (const auto& [client, guest] : incoming_.guests()) {
    if (guest.home != overlay_.self().id) ++by_home[overlay_.link_state().name_of(guest.home)];
  }
  json::array guests;
  for (const auto& [home, count] : by_home)
    guests.push_back(json::object{{"home", home}, {"clients", count}});
  return json::object{{"name", overlay_.self().name},
                      {"enabled", options_.offload.enabled},
                      {"drained", load_.drained},
                      {"utilisation", rounded(utilisation_)},
                      {"hindrance", records::text_or_null(rebalancer_.hindrance())},
                      {"brokers", std::move(brokers)},
                      {"hot_links", std::move(links)},
                      {"flows", describe_flows(load_.meter, overlay_.link_state())},
                      {"guests", std::move(guests)},
                      {"moves_made", moves_.count()},
                      {"moves", describe_moves(moves_, now)}};
}

}  // namespace plait::broker::offload
