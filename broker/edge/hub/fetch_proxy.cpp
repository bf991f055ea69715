#include "broker/edge/hub/fetch_proxy.hpp"

namespace plait::broker::edge {
namespace {

constexpr std::size_t max_waiting_fetches = 128;
constexpr std::size_t max_running_fetches = 4;
constexpr std::uint32_t largest_edge_page = 512 * KiB;
/// No page is fetched for a link that has this much to send.
constexpr std::size_t busy_link = 1 * MiB;
/// The edge may have withdrawn it, which it does not say.
constexpr Duration fetch_lifetime = 10s;

}  // namespace

void FetchProxy::handle(const wire::FetchT& fetch) {
  // One without a pattern would count as that of a copy.
  protocol::check_received([&] { protocol::check_pattern(fetch.pattern); });
  if (fetch.since_ns < 0 || fetch.clock_ns < 0 || fetch.clock_ns > INT64_MAX / 2)
    throw protocol::WireError("a fetch has an impossible time");
  if (waiting_.size() < max_waiting_fetches && !running_.contains(fetch.request_id) &&
      std::ranges::count(waiting_, fetch.request_id, &wire::FetchT::request_id) == 0)
    waiting_.push_back(fetch);
}

void FetchProxy::clear() {
  waiting_.clear();
  for (const auto& [id, running] : std::exchange(running_, {}))
    fetcher_.withdraw(running.request_id);
}

bool FetchProxy::allows(const wire::FetchT& fetch) {
  const durable::LogRecord* record = logs_.find(fetch.log);
  if (record == nullptr || !core_.link_state().reachable(fetch.holder) ||
      !protocol::overlap(record->pattern, fetch.pattern))
    return false;
  const std::string holder = core_.link_state().name_of(fetch.holder);
  return (record->is_kept_by(holder) || record->origin == holder) &&
         session_.rights->allows_part(Action::subscribe,
                                      protocol::intersection(record->pattern, fetch.pattern));
}

void FetchProxy::advance(Instant now) {
  std::erase_if(running_, [&](const auto& entry) {
    if (now >= entry.second.until) fetcher_.withdraw(entry.second.request_id);
    return now >= entry.second.until;
  });
  for (; !waiting_.empty() && running_.size() < max_running_fetches &&
         link_.queued_bytes() < busy_link;
       waiting_.pop_front()) {
    wire::FetchT& fetch = waiting_.front();
    const std::uint64_t request_id = fetch.request_id;
    if (!allows(fetch)) {
      answer(request_id, {.state = wire::PageEnd::unavailable}, {}, false);
      continue;
    }
    if (!session_.rights->allows(Action::subscribe, fetch.pattern)) fetch.check.clear();
    fetch.max_bytes = std::min(fetch.max_bytes, largest_edge_page);
    fetch.incarnation = core_.self().incarnation;
    fetch.summary_version = summary_.version();
    const auto receive = [this, request_id, history = fetch.history](durable::Fetcher::Page& page,
                                                                     Instant /*then*/) {
      running_.erase(request_id);
      answer(request_id, std::move(page.head), page.entries, history);
    };
    const BrokerId holder = std::exchange(fetch.holder, {});
    running_[request_id] = {fetcher_.fetch(holder, std::move(fetch), receive, now),
                            now + fetch_lifetime};
  }
}

void FetchProxy::answer(std::uint64_t request_id, wire::PageT head,
                        std::span<const protocol::LogEntry> entries, bool history) {
  const Rights& rights = *session_.rights;
  Bytes frames;
  for (const protocol::LogEntry& entry : entries) {
    const protocol::Batch& batch = *entry.batch;
    // The edge reads its own messages in its own logs, but for those that it did not know to log.
    if (history ? batch.via() == session_.relay->own_via() : session_.has_published(batch))
      continue;
    protocol::Selection readable;
    batch.present().for_each([&](std::size_t index) {
      if (rights.allows(Action::subscribe, batch.message(index).topic))
        readable.add(protocol::run_of(index));
    });
    if (!readable.empty()) entry.append_to(frames, readable);
  }
  head.path = {protocol::hubs_id(), link_.id};
  head.request_id = request_id;
  link_.send_bulk(head, frames);
}

Instant FetchProxy::next_deadline() const {
  Instant deadline = never;
  for (const auto& [id, running] : running_) deadline = std::min(deadline, running.until);
  return deadline;
}

}  // namespace plait::broker::edge
