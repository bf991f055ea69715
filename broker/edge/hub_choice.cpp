#include "broker/edge/hub_choice.hpp"

namespace plait::broker::edge {
namespace {

/// For a better hub, which may be about to answer.
constexpr Duration choice_wait = 500ms;
/// A hub that has left questions unanswered for this long is given up, if another can take over
/// with nothing lost.
constexpr Duration longest_silence = 1s;
constexpr std::size_t max_open_queries = 64;
constexpr Duration silence_review = 100ms;

}  // namespace

overlay::Link* HubChoice::serving() const {
  overlay::Link* link = overlay_.links().find(protocol::hubs_id());
  return link != nullptr && overlay_.connections().find(link->connection) != nullptr ? link
                                                                                     : nullptr;
}

overlay::Link* HubChoice::link_to(const std::string& hub) const {
  const auto found = hubs_.find(hub);
  if (found == hubs_.end() || overlay_.connections().find(found->second.connection) == nullptr)
    return nullptr;
  return overlay_.links().find(found->second.connection);
}

bool HubChoice::covered(const std::string& hub) const {
  const auto found = hubs_.find(hub);
  return found != hubs_.end() && found->second.covers_up_to(confirmed_);
}

void HubChoice::handle_greeting(const overlay::Link& link, const wire::GreetingT& greeting,
                                Instant now) {
  Hub& hub = hubs_[link.name];
  if (hub.store != greeting.store) hub = {.store = greeting.store};
  hub.connection = link.connection;
  hub.told = false;
  hub.storeless = greeting.storeless;
  hub.incarnation = greeting.incarnation;
  hub.term = greeting.serving ? link.incarnation : Incarnation::none;
  review_at_ = now;
}

void HubChoice::handle_answer(const overlay::Link& link, const wire::SummaryAnswerT& answer) {
  Hub& hub = hubs_[link.name];
  hub.holds = {answer.version, {answer.unreachable.begin(), answer.unreachable.end()}};
  if (&link != serving()) return;
  hub.covers = hub.holds;
  if (answer.version >= confirmed_.version) confirmed_ = hub.holds;
}

void HubChoice::handle(const overlay::Link& link, const wire::MarksQueryT& query) {
  const overlay::Link* server = serving();
  if (server == nullptr || server == &link) return;
  if (queries_.size() >= max_open_queries) queries_.erase(queries_.begin());
  queries_[++last_round_] = {link.name, link.connection, query.round, hubs_[link.name].holds};
  overlay_.connections().send(
      server->connection,
      wire::MarksQueryT{.round = last_round_,
                        .standby = hubs_[link.name].covers_all() ? BrokerId::none
                                                                 : protocol::broker_id(link.name)});
}

void HubChoice::handle(wire::MarksT marks) {
  const auto query = queries_.extract(marks.round);
  if (!query) return;
  Hub& hub = hubs_.at(query.mapped().hub);
  if (hub.connection != query.mapped().connection) return;
  if (marks.covers) {
    hub.covers.emplace(query.mapped().holds)
        .unreachable.insert(marks.unsure.begin(), marks.unsure.end());
  }
  marks.covers = hub.covers_all();
  marks.unsure.clear();
  marks.round = query.mapped().round;
  overlay_.connections().send(hub.connection, marks);
}

void HubChoice::handle(const overlay::Link& link, const wire::OwingT& owing) {
  unsure_ = owing.brokers;
  overlay_.connections().send(link.connection, wire::OwingT{.number = owing.number});
}

/// An edge that has just started goes on with any term, as its store may hold its places in that.
bool HubChoice::resumes(const Hub& hub) const {
  return hub.term != Incarnation::none && !hub.told &&
         (term_ == Incarnation::none || hub.term == term_);
}

const std::string* HubChoice::best(const overlay::Link* silent, Instant now) {
  const std::string* first = nullptr;
  const std::string* safe = nullptr;
  bool awaited = false;
  for (const overlay::Dialler::Peer& peer : overlay_.dialler().peers()) {
    const std::string& name = peer.options.name;
    const overlay::Link* link = link_to(name);
    if (link == nullptr) awaited = awaited || peer.connection != ConnectionId::none || !peer.tried;
    if (link == nullptr || link == silent || (silent != nullptr && link->prober().suspect()))
      continue;
    if (resumes(hubs_.at(name))) return &name;
    const auto is_better_than = [&](const std::string* other) {
      return other == nullptr || (hubs_.at(*other).storeless && !hubs_.at(name).storeless);
    };
    if (covered(name) && is_better_than(safe)) safe = &name;
    if (is_better_than(first)) first = &name;
  }
  if (safe != nullptr || silent != nullptr) return safe;
  offered_at_ = first != nullptr ? std::min(offered_at_, now) : never;
  if (first == nullptr || !awaited || now >= offered_at_ + choice_wait) return first;
  review_at_ = offered_at_ + choice_wait;
  return nullptr;
}

std::optional<HubChoice::Start> HubChoice::advance(std::uint64_t mirror, Instant now) {
  review_at_ = never;
  overlay::Link* server = serving();
  if (server != nullptr) served_at_ = now;
  const bool silent = server != nullptr && server->prober().suspect() &&
                      server->prober().silence(now) >= longest_silence;
  if (server != nullptr && server->prober().suspect() && hubs_.size() > 1)
    review_at_ = now + silence_review;
  // A link that is closing has to go first.
  const bool vacant = overlay_.links().find(protocol::hubs_id()) == nullptr;
  std::optional<Start> start;
  if (const std::string* name = vacant || silent ? best(server, now) : nullptr) {
    Hub& hub = hubs_.at(*name);
    start = {resumes(hub) || covered(*name), served_at_};
    wire::ServeT serve{.mirror = mirror};
    if (!resumes(hub)) {
      serve.unsure = unsure_;
      std::tie(serve.last_hub, serve.last_incarnation) = server_;
    }
    server_ = {protocol::broker_id(*name), hub.incarnation};
    serve.term = term_ =
        resumes(hub) ? hub.term : protocol::incarnation_of(protocol::hubs_id(), random_.next());
    hub.covers = confirmed_ = hub.holds;
    offered_at_ = never;
    queries_.clear();
    // The others ask again, as their questions went to the last hub.
    for (auto& [other, each] : hubs_) {
      each.told = &each == &hub;
      each.term = Incarnation::none;
    }
    server = link_to(*name);
    overlay_.choose_hub(*server, term_, now);
    overlay_.connections().send(hub.connection, serve);
  }
  for (auto& [name, hub] : hubs_) {
    if (server != nullptr && link_to(name) != nullptr && !std::exchange(hub.told, true))
      overlay_.connections().send(hub.connection, wire::ServeT{});
  }
  return start;
}

}  // namespace plait::broker::edge
