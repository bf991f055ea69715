#include "broker/core/publish/distributor.hpp"

#include <bitset>

namespace plait::broker {

namespace {

/// Keeps a Data header far below its limit.
constexpr std::size_t max_claims = 200'000;

/// A client that is being handed to another broker is given its messages there.
bool is_there(const Session& session) {
  return session.presence == Presence::connected || session.parked;
}

bool listens_to(const Subscription& subscription, const protocol::Batch& batch, std::size_t index) {
  const Session& session = *subscription.session;
  return is_there(session) && !(subscription.no_local && session.has_published(batch)) &&
         !subscription.takes_only_history() &&
         (!subscription.screened ||
          session.rights->allows(Action::subscribe, batch.message(index).topic));
}

void add_samples(const protocol::Selection& samples, qos::Outbound::Recipients& recipients) {
  if (samples.empty()) return;
  recipients = {{protocol::hubs_id(),
                 recipients.empty() ? samples : samples.united(recipients.front().second)}};
}

/// An edge may not know the core's groups, so it names those that it has served, and its hub sees
/// to the rest. `recipients` has what the core is known to want.
void address_hubs(const qos::Arrival& part, const qos::Claims* own, qos::ClaimsByBroker& claims,
                  qos::Outbound::Recipients& recipients) {
  claims.clear();
  // A log is uploaded from the store.
  if (part.batch->durable()) recipients.clear();
  if (part.for_groups_only()) {
    const GroupId group = part.claims->groups.begin()->first;
    const protocol::Selection rest =
        own != nullptr ? part.wanted.without(own->groups.at(group)) : part.wanted;
    recipients = {{protocol::hubs_id(), rest}};
    claims[protocol::hubs_id()] = {{{group, rest}}, true};
  } else if (own != nullptr) {
    claims[protocol::hubs_id()] = {.groups = own->groups, .served = true};
  }
}

}  // namespace

Routed Distributor::route(LaneId lane, const qos::Arrival& part,
                          const protocol::Selection& messages, qos::Slice& slice) {
  // Pages of history have gone the same way, and are not this part's doing.
  live_.take_work();
  const std::size_t most = std::max<std::size_t>(1, max_claims / (summaries_.shares() + 1));
  Routed routed{
      messages.size() > most
          ? subscriptions_.match(*part.batch, messages.without(messages.without_first(most)), slice,
                                 &remote_)
          : subscriptions_.match(*part.batch, messages, slice, &remote_),
      remote_.hits(),
      {}};
  routed.groups = groups_.assign(lane, part, routed.local.hits, routed.remote);
  return routed;
}

Distributor::Listened Distributor::find_listeners(const protocol::Batch& batch,
                                                  const protocol::Selection& requests,
                                                  overlay::LinkStateDatabase& link_state,
                                                  qos::Slice& slice) {
  const Matched matched = subscriptions_.match(batch, requests, slice, &remote_);
  std::bitset<protocol::max_batch_messages> heard;
  const auto hear = [&](const protocol::Selection& messages, const auto& listens) {
    messages.for_each([&](std::size_t index) { heard[index] = heard[index] || listens(index); });
  };
  for (const routing::Hit& hit : matched.hits) {
    hear(protocol::Selection(hit.run),
         [&](std::size_t index) { return listens_to(subscriptions_[hit.id], batch, index); });
  }
  // Their costly filters run later, at their own expense, so they may want any of these.
  for (const auto& unmatched : matched.unmatched)
    hear(unmatched.second, [&](std::size_t) { return is_there(*unmatched.first); });
  for (const routing::Hit& hit : remote_.hits()) {
    const routing::RemoteSummaries::Owner& owner = summaries_.owner(hit.id);
    hear(protocol::Selection(hit.run),
         [&](std::size_t) { return !owner.away && link_state.reachable(owner.broker); });
  }
  Listened listened{matched.messages};
  matched.messages.for_each([&](std::size_t index) {
    if (heard[index]) listened.heard.add(protocol::run_of(index));
  });
  return listened;
}

Distributor::Sent Distributor::send(const qos::LaneSpec& spec, LaneId lane, qos::Arrival& part,
                                    Routed routed, const std::function<void(LaneId)>& prepare,
                                    Instant now) {
  part.terms = spec.terms_for(self_.id);
  qos::ClaimsByBroker& claims = routed.groups.claims;
  const bool groups_only = part.for_groups_only();
  if (part.claims && part.claims->served) part.claims = nullptr;
  if (groups_only && !at_edge_) {
    counters_.dropped_for_group += part.wanted.size();
    for (const auto& [broker, claimed] : claims) {
      counters_.dropped_for_group -= claimed.groups.begin()->second.size();
    }
  }
  auto own = claims.extract(self_.id);
  qos::Outbound::Recipients recipients = outbound_.recipients_of(part, routed.remote, claims);
  if (at_edge_) {
    if (!groups_only) add_samples(watermarks_.samples(spec.id, part, now), recipients);
    if (is_private(*part.batch)) recipients.clear();
    address_hubs(part, own ? &own.mapped() : nullptr, claims, recipients);
  }
  // A log is one ordered stream.
  if (!part.terms.durable) {
    std::size_t bytes = 0;
    for (const auto& [broker, messages] : recipients)
      bytes = std::max(bytes, part.batch->size_of(messages));
    lane = side_lanes_.enter(spec.id, lane, part, bytes, now);
  }
  prepare(lane);

  Sent sent;
  const bool wanted_here = !routed.local.hits.empty() || !routed.local.unmatched.empty();
  sent.saved_at = saves_.required_by([&] {
    if (own) part.claims = std::make_shared<const qos::Claims>(std::move(own.mapped()));
    if (own || !groups_only) live_.hand_out({self_.incarnation, lane}, part, routed.local, now);
    qos::Outbound::Recipients prompt = recipients;
    newest_.divert(lane, part, routed.remote, prompt, now);
    outbound_.push(lane, part, prompt, claims, now);
    for (const auto& [broker, messages] : prompt) work_.output += part.batch->size_of(messages);
    if (part.batch->retains() && !groups_only) retain(part, recipients, now);
  });
  if (wanted_here) page_of(spec).add(part, part.wanted.size(), now);
  if (!groups_only) watermarks_.observe(lane, part);
  if (!groups_only) surveys_.observe_published(part, routed.local.unreadable, recipients, now);
  if (!part.batch->edge().empty()) {
    for (const auto& [broker, messages] : recipients) outbound_.extend(sent.fence, broker, lane);
  }
  if (!part.batch->holds_results()) return sent;
  for (const auto& [broker, messages] : recipients) sent.audience.push_back(broker);
  if (wanted_here) sent.audience.push_back(self_.id);
  return sent;
}

void Distributor::report_overflow(LaneId lane, const qos::Arrival& part,
                                  protocol::Selection messages, Instant now) {
  while (!messages.empty()) {
    qos::Slice slice;
    const Matched matched = subscriptions_.match(*part.batch, messages, slice, &remote_);
    qos::Arrival piece = part;
    piece.wanted = matched.messages;
    messages = messages.without(piece.wanted);
    outbound_.report_loss(lane, outbound_.recipients_of(piece, remote_.hits(), {}), now);
    live_.report_overflow(piece, matched, now);
  }
}

qos::LatencyBook::Page& Distributor::page_of(const qos::LaneSpec& spec) {
  if (last_page_.second == nullptr || last_page_.first != spec.id)
    last_page_ = {spec.id, &latencies_.page({spec.policy.pattern, self_.name})};
  return *last_page_.second;
}

void Distributor::retain(const qos::Arrival& part, const qos::Outbound::Recipients& recipients,
                         Instant now) {
  part.wanted.for_each([&](std::size_t index) {
    if (!part.batch->message(index).retain) return;
    saves_.require();
    retained::Entry entry = retained::Entry::of(part, index);
    for (const auto& [broker, messages] : recipients) {
      if (!messages.within(index, index + 1).empty())
        entry.audience.push_back(summaries_.all().at(broker).incarnation);
    }
    if (retained_.write(std::move(entry), now) == retained::Store::Outcome::no_room) {
      ++counters_.retained_dropped;
    }
  });
}

bool Distributor::retain_repeat(const qos::Arrival& part, Instant now) {
  bool any = false;
  const wire::Provenance& provenance = part.batch->provenance();
  part.wanted.for_each([&](std::size_t index) {
    const protocol::MessageView message = part.batch->message(index);
    if (!message.retain) return;
    if (const retained::Entry* held = retained_.find(message.topic)) {
      const wire::Provenance& other = held->batch->provenance();
      if (other.publisher() == provenance.publisher()
              ? other.first_sequence() >= provenance.first_sequence() + index
              : other.time_ns() > provenance.time_ns())
        return;
    }
    retained_.merge_from_lane(retained::Entry::of(part, index), now);
    any = true;
  });
  return any;
}

}  // namespace plait::broker
