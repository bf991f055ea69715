#include "episode.hpp"

#include "lab/five_sites.hpp"
#include "lab/governor.hpp"

namespace plait::soak {
namespace {

constexpr int overload_visitors = 8;
constexpr double overload_share = 0.02;

}  // namespace

Episode::Episode(Sites& sites, Traffic& traffic, Retained& retained, Fault fault)
    : sites_(sites), traffic_(traffic), retained_(retained), fault_(std::move(fault)) {}

int Episode::run() {
  bring_visitors();
  sites_.ledger.note(describe(fault_));
  strike();
  recover();
  return visitors_moved();
}

void Episode::bring_visitors() {
  const auto read = [this](Station& station, std::string_view pattern) {
    readers_.emplace_back(sites_, station, pattern, traffic_.streams(pattern));
  };
  const bool overloads = fault_.kind == FaultKind::overload;
  for (int count = 0; count < (overloads ? overload_visitors : 1); ++count) {
    Station& visitor = visitors_.emplace_back(sites_, fault_.site, Roaming::yes);
    read(visitor, overloads ? "video/#" : "orders/#");
    read(visitor, "news/#");
  }
  if (fault_.kind != FaultKind::kill) member_ = traffic_.group().join(visitors_.front(), false);
  if (fault_.kind != FaultKind::cut) {
    const std::string_view input = fault_.durable_query ? "orders/#" : "feed/#";
    query_.emplace(sites_, traffic_.resident("uk"), "visiting", input, traffic_.streams(input),
                   fault_.site);
  }
  for (Reader& reader : readers_) reader.confirm();
  if (query_) await_caught_up(*query_);
}

void Episode::strike() {
  lab::BrokerProcess& broker = sites_.broker(fault_.site);
  switch (fault_.kind) {
    case FaultKind::kill:
      sites_.kill(fault_.site);
      endure();
      return broker.start();
    case FaultKind::pause:
      broker.pause();
      endure();
      return broker.resume();
    case FaultKind::cut:
    case FaultKind::partition:
      return sever();
    case FaultKind::overload:
      return overload();
    case FaultKind::drain:
      return drain();
  }
}

void Episode::endure() {
  traffic_.hang_up_mqtt();
  for (const Instant end = Clock::now() + fault_.length; Clock::now() < end;
       std::this_thread::sleep_for(100ms))
    retained_.write();
}

void Episode::sever() {
  const auto is_named = [this](const std::string& site) {
    return site == fault_.site || site == fault_.other;
  };
  const bool is_cut = fault_.kind == FaultKind::cut;
  std::vector<lab::Relay*> relays;
  for (const lab::Topology::Link& link : lab::five_sites().links) {
    if (is_cut ? is_named(link.from) && is_named(link.to)
               : is_named(link.from) != is_named(link.to))
      relays.push_back(&sites_.relay(link.from, link.to));
  }
  for (lab::Relay* relay : relays) relay->cut();
  endure();
  for (lab::Relay* relay : relays) {
    // A cut loses what the link held, and a partition delivers it late.
    if (is_cut) relay->reset();
    relay->heal();
  }
}

void Episode::overload() {
  lab::Governor governor(sites_.broker(fault_.site).process());
  governor.allow(overload_share);
  retained_.write();
  traffic_.flood(fault_.site, fault_.length);
}

void Episode::drain() {
  Client& admin = traffic_.resident(fault_.site).client();
  admin.request("drain");
  endure();
  if (!lab::eventually([this] { return visitors_moved() > 0; }))
    throw std::runtime_error("the drain handed no client over: " + admin.request("drain"));
  admin.request("drain", {{"undo", ""}});
}

void Episode::recover() {
  if (!in_the_end([this] { return sites_.converges(0s); }))
    throw std::runtime_error("the brokers did not link up again");
  traffic_.settle();
  for (const Reader& reader : readers_) await_caught_up(reader);
  if (query_) {
    await_caught_up(*query_);
    query_->drop();
  }
  member_.unsubscribe();
  retained_.await_agreement();
  sites_.recovered();
}

int Episode::visitors_moved() const {
  return static_cast<int>(
      std::ranges::count_if(visitors_, [](const Station& each) { return each.handovers() > 0; }));
}

}  // namespace plait::soak
