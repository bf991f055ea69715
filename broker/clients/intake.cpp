#include "broker/clients/intake.hpp"

namespace plait::broker {
namespace {

std::size_t charge_for(const qos::Arrival& part) {
  return sizeof part + sizeof(protocol::Batch) + part.batch->size_of(part.wanted);
}

}  // namespace

Intake::Intake(const overlay::Self& self, qos::LaneTable& table,
               routing::RemoteSummaries& summaries, qos::Outbound& outbound, Dispatcher& dispatcher,
               overlay::Connections& connections, qos::LatencyBook& latencies,
               qos::Counters& counters)
    : self_(self),
      table_(table),
      outbound_(outbound),
      dispatcher_(dispatcher),
      connections_(connections),
      latencies_(latencies),
      counters_(counters),
      remote_(summaries.index()),
      trail_(std::make_shared<const std::vector<std::string>>(1, self.name)) {}

void Intake::handle_publish(const Session& session, const wire::PublishT& header, ByteView records,
                            Now now) {
  constexpr std::uint64_t max_sequence = std::uint64_t{1} << 62;
  const std::uint64_t first = header.first_sequence;
  if (header.count > protocol::max_batch_messages || first == 0 || first > max_sequence) {
    throw protocol::WireError("a batch has an impossible size or sequence");
  }
  Source& source = sources_[session.publisher];
  source.connection = session.connection;
  departed_.erase(std::exchange(source.departure, 0));
  if (first < source.next_sequence) {
    if (!source.frames.contains(first)) owe_acknowledgement(session.publisher, source, first);
    return;
  }
  if (source.bytes > protocol::publish_window_total + protocol::max_body_size) {
    throw protocol::WireError("it publishes beyond its window");
  }
  if (waiting_ > max_waiting) {
    ++counters_.clients_cut_off;
    connections_.close(session.connection, wire::CloseCause::limit,
                       fmt::format("{} MiB of messages already wait here", max_waiting / MiB));
    return;
  }

  if (first > source.next_sequence) {
    source.stay_first = first;
    source.stay_began = now.steady;
  }
  const qos::Stay stay{source.stay_first,
                       source.stay_first == 0 ? Duration{} : now.steady - source.stay_began};
  const protocol::Selection all(protocol::run_between(0, header.count));
  const wire::Provenance provenance(session.publisher, first, self_.id, self_.incarnation,
                                    next_offset_, now.wall.time_since_epoch().count());
  enqueue({std::make_shared<const protocol::Batch>(provenance, all, records), all, now.steady,
           trail_, stay});
  next_offset_ += header.count;
  source.next_sequence = first + header.count;
  source.frames.emplace_hint(source.frames.end(), first, Unfinished{header.count, records.size()});
  source.bytes += records.size();
}

void Intake::enqueue(const qos::Arrival& arrival) {
  for (qos::LanePart& part : table_.split(*arrival.batch, arrival.wanted)) {
    std::deque<qos::Arrival>& queue = queues_[part.lane];
    queue.push_back(
        {arrival.batch, std::move(part.selection), arrival.born, arrival.trail, arrival.stay});
    waiting_ += charge_for(queue.back());
  }
}

void Intake::handle_table_change() {
  std::map<std::uint64_t, qos::Arrival> by_offset;
  for (const auto& [lane, queue] : std::exchange(queues_, {})) {
    for (const qos::Arrival& part : queue) {
      const auto [at, fresh] = by_offset.try_emplace(part.batch->provenance().first_offset(), part);
      if (!fresh) at->second.wanted = at->second.wanted.united(part.wanted);
    }
  }
  waiting_ = 0;
  for (const auto& [offset, arrival] : by_offset) enqueue(arrival);
}

void Intake::admit(Instant now) {
  for (auto at = queues_.begin(); at != queues_.end();) {
    auto& [id, queue] = *at;
    const qos::LaneKey lane{self_.incarnation, id};
    const qos::LaneSpec& spec = *table_.find(id);
    const qos::Terms terms = spec.terms_for(self_.id);
    qos::LatencyBook::Page* page = nullptr;
    const auto held = [&] {
      return dispatcher_.hold(lane) || outbound_.holds_publishers(lane.lane);
    };
    for (; !queue.empty() && (terms.timely || !held()); queue.pop_front()) {
      qos::Arrival& part = queue.front();
      part.terms = terms;
      if (dispatcher_.deliver(lane, part, remote_, now)) {
        if (page == nullptr) page = &latencies_.page({spec.policy.pattern, self_.name});
        page->add(part, now);
      }
      outbound_.push(id, part, remote_.hits(), now);
      finish(part);
    }
    at = queue.empty() ? queues_.erase(at) : std::next(at);
  }
}

void Intake::finish(const qos::Arrival& part) {
  waiting_ -= charge_for(part);
  counters_.published += part.wanted.size();
  const wire::Provenance& provenance = part.batch->provenance();
  const auto found = sources_.find(provenance.publisher());
  if (found == sources_.end()) return;
  Source& source = found->second;
  const auto frame = source.frames.find(provenance.first_sequence());
  if (frame == source.frames.end()) return;
  frame->second.messages -= std::min(frame->second.messages, part.wanted.size());
  if (frame->second.messages > 0) return;
  source.bytes -= frame->second.bytes;
  owe_acknowledgement(provenance.publisher(), source, frame->first);
  source.frames.erase(frame);
}

void Intake::owe_acknowledgement(PublisherId publisher, Source& source,
                                 std::uint64_t first_sequence) {
  if (source.to_acknowledge.empty()) owed_.push_back(publisher);
  source.to_acknowledge.push_back(first_sequence);
}

void Intake::acknowledge() {
  constexpr std::size_t per_frame = 100'000;
  for (const PublisherId publisher : owed_) {
    const auto found = sources_.find(publisher);
    if (found == sources_.end()) continue;
    Source& source = found->second;
    for (std::span<const std::uint64_t> rest = source.to_acknowledge; !rest.empty();) {
      const auto some = rest.first(std::min(rest.size(), per_frame));
      rest = rest.subspan(some.size());
      connections_.send(source.connection,
                        wire::PublishedT{.first_sequences = {some.begin(), some.end()}});
    }
    source.to_acknowledge.clear();
  }
  owed_.clear();
}

void Intake::handle_departure(PublisherId publisher, bool may_return) {
  const auto found = sources_.find(publisher);
  if (found == sources_.end()) return;
  departed_.erase(found->second.departure);
  if (!may_return) {
    sources_.erase(found);
    return;
  }
  found->second.departure = ++departures_;
  departed_.emplace(departures_, publisher);
  if (departed_.size() > max_departed) {
    sources_.erase(departed_.extract(departed_.begin()).mapped());
  }
}

}  // namespace plait::broker
