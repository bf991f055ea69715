#include "broker/edge/recalls.hpp"

#include "broker/edge/recall_digest.hpp"

namespace plait::broker::edge {
namespace {

constexpr std::size_t max_asked = 64;
/// A hub takes frames of a bounded size, so for a longer filter the edge asks for the whole
/// pattern.
constexpr std::size_t longest_recalled_filter = 16 * KiB;

routing::Interest to_recall(const Subscription& subscription) {
  routing::Interest interest = subscription.interest();
  if (interest.filter.size() > longest_recalled_filter) interest.filter.clear();
  return interest;
}

}  // namespace

Recalls::Recalls(overlay::Overlay& overlay, const HubChoice& hubs, retained::Store& store,
                 retained::Delivery& delivery, Subscriptions& subscriptions)
    : overlay_(overlay),
      hubs_(hubs),
      store_(store),
      delivery_(delivery),
      subscriptions_(subscriptions) {
  delivery.recall = [this](const Subscription& subscription) {
    const auto [recall, fresh] = recalls_.try_emplace(to_recall(subscription));
    if (fresh) unasked_.push_back(recall);
    recall->second.waiting.emplace_back(subscription.session->publisher, subscription.id);
    return true;
  };
}

void Recalls::handle_start(bool seamless) {
  for (const auto& [request_id, recall] : std::exchange(asked_, {})) unasked_.push_back(recall);
  if (seamless && !std::exchange(unchecked_, false)) return;
  for (const Subscription& subscription : subscriptions_.slots()) {
    if (subscription.session == nullptr || !subscription.retained_at) continue;
    if (const auto [recall, fresh] = recalls_.try_emplace(to_recall(subscription)); fresh)
      unasked_.push_back(recall);
  }
}

void Recalls::advance(bool ready, Instant now) {
  const overlay::Link* link = hubs_.serving();
  if (link == nullptr && ready) {
    unchecked_ = unchecked_ || !recalls_.empty();
    unasked_.clear();
    asked_.clear();
    while (!recalls_.empty()) finish(recalls_.begin(), now);
  }
  for (; link != nullptr && !unasked_.empty() && asked_.size() < max_asked; unasked_.pop_front()) {
    ask(*unasked_.front(), link->connection, now);
    asked_.emplace(unasked_.front()->second.request_id, unasked_.front());
  }
}

bool Recalls::is_foreign(const retained::Entry& entry) const {
  return entry.batch->provenance().origin() != overlay_.self().id;
}

void Recalls::ask(Table::value_type& recall, ConnectionId connection, Instant now) {
  const routing::Interest& interest = recall.first;
  recall.second.request_id = ++last_request_;
  recall.second.asked_at = store_.changes();
  wire::RecallT question{.request_id = last_request_,
                         .pattern = interest.pattern,
                         .filter = interest.filter,
                         .after = recall.second.after};
  RecallDigest digest(interest.filter);
  std::size_t searched = 0;
  store_.scan(interest.pattern, question.after, [&](const retained::Entry& entry) {
    if (is_foreign(entry)) digest.add(entry, now);
    if (++searched == recall_range) question.until = entry.message().topic;
    return question.until.empty();
  });
  question.digest = digest.value();
  overlay_.connections().send(connection, question);
}

void Recalls::handle(const wire::RecalledT& recalled, ByteView records, Instant now) {
  std::set<std::string> confirmed;
  for (const wire::RetainedEntryT& head : recalled.entries) {
    retained::Entry entry = retained::Entry::from_wire(head, records, now);
    const std::string& topic = *confirmed.emplace(entry.message().topic).first;
    using enum retained::Store::Outcome;
    if (const auto outcome = store_.adopt(std::move(entry), overlay_.self().id, now);
        outcome == added || outcome == replaced)
      delivery_.deliver_missed(*store_.find(topic), outcome == replaced, now);
  }
  const auto asked = asked_.extract(recalled.request_id);
  if (!asked) return;
  const Table::iterator recall = asked.mapped();
  if (!recalled.same) sweep(*recall, recalled, confirmed, now);
  if (recalled.until.empty()) return finish(recall, now);
  recall->second.after = recalled.until;
  unasked_.push_front(recall);
}

void Recalls::sweep(const Table::value_type& recall, const wire::RecalledT& recalled,
                    const std::set<std::string>& confirmed, Instant now) {
  RecallDigest wanted(recall.first.filter);
  std::vector<std::string> gone;
  store_.scan(recall.first.pattern, recall.second.after, [&](const retained::Entry& entry) {
    std::string topic(entry.message().topic);
    if (!recalled.until.empty() && topic > recalled.until) return false;
    if (is_foreign(entry) && entry.stored <= recall.second.asked_at && !confirmed.contains(topic) &&
        wanted.add(entry, now))
      gone.push_back(std::move(topic));
    return true;
  });
  for (const std::string& topic : gone) store_.forget(topic);
}

void Recalls::finish(Table::iterator recall, Instant now) {
  const auto finished = recalls_.extract(recall);
  for (const auto& [publisher, id] : finished.mapped().waiting) {
    const Session* session = subscriptions_.session(publisher);
    if (Subscription* subscription =
            session != nullptr ? subscriptions_.find(*session, id) : nullptr)
      delivery_.finish_recall(*subscription, now);
  }
}

}  // namespace plait::broker::edge
