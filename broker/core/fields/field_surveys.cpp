#include "broker/core/fields/field_surveys.hpp"

#include <bit>

#include "protocol/base/back_off.hpp"

namespace plait::broker {
namespace {

/// The findings of a burst go into one report.
constexpr Duration findings_delay = 20ms;
constexpr protocol::BackOff unreadable_reports{findings_delay, 1s};
/// Findings wait here while a broker has not acknowledged this much.
constexpr std::size_t findings_backlog = 256 * KiB;
/// Bounds what fields that never come cost each message. Of the searches that have gone through
/// `long_search` messages, one message takes `max_long_searches` fields, and the rest give up.
constexpr std::uint64_t long_search = 1000;
constexpr int max_long_searches = 16;

}  // namespace

routing::MatchIndex::Id FieldSurveys::Index::add(Entry& entry) {
  const routing::MatchIndex::Id id = patterns_.add(entry.survey.check().pattern, nullptr);
  if (id >= entries_.size()) entries_.resize(id + 1);
  entries_[id] = &entry;
  topic_.clear();
  return id;
}

void FieldSurveys::Index::remove(routing::MatchIndex::Id id) {
  patterns_.remove(id);
  topic_.clear();
}

const std::vector<FieldSurveys::Entry*>& FieldSurveys::Index::find(std::string_view topic) {
  if (topic == topic_) return found_;
  topic_ = topic;
  ids_.clear();
  found_.clear();
  patterns_.match(topic, no_fields_, ids_);
  for (const routing::MatchIndex::Id id : ids_) found_.push_back(entries_[id]);
  return found_;
}

void FieldSurveys::follow_summaries() {
  const auto& own = summaries_.own().field_checks();
  if (std::exchange(own_version_, own.version()) != own.version())
    follow(self_.id, own.announced());
  routing::RemoteSummaries& remote = summaries_.remote();
  while (const std::optional<BrokerId> broker = remote.pop_changed_checks()) {
    if (const auto held = remote.all().find(*broker); held != remote.all().end()) {
      follow(*broker, held->second.field_checks);
    } else {
      follow(*broker, {});
    }
  }
}

void FieldSurveys::follow(BrokerId broker, const std::set<routing::FieldCheck>& checks) {
  for (auto at = entries_.lower_bound({broker, {}});
       at != entries_.end() && at->first.first == broker;) {
    const Entry& entry = at->second;
    if (checks.contains(entry.survey.check())) {
      ++at;
      continue;
    }
    all_.remove(entry.listed);
    if (entry.searching) searching_.remove(*entry.searching);
    reports_.set(entry.key, never);
    at = entries_.erase(at);
  }
  for (const routing::FieldCheck& check : checks) {
    const Key key{broker, check.id};
    if (entries_.contains(key)) continue;
    Entry& entry = entries_.emplace(key, Entry{key, routing::FieldSurvey(check)}).first->second;
    entry.listed = all_.add(entry);
    entry.searching = searching_.add(entry);
  }
}

void FieldSurveys::search(const protocol::Batch& batch, std::size_t index, Instant now) {
  const protocol::MessageView message = batch.message(index);
  const std::vector<Entry*>& entries = searching_.find(message.topic);
  if (entries.empty()) return;
  fields_.load(batch, index);
  int long_searches = 0;
  for (Entry* entry : entries) {
    routing::FieldSurvey& survey = entry->survey;
    if (survey.searched() >= long_search) long_searches += std::popcount(survey.missing());
    if (survey.searched() >= long_search && long_searches > max_long_searches) {
      long_searches -= std::popcount(survey.missing());
      survey.give_up();
      ++counters_.fields_unchecked;
    } else if (!survey.observe(message, fields_)) {
      continue;
    }
    reports_.bring_forward(entry->key, now + findings_delay);
    if (survey.missing() == 0) searching_.remove(*std::exchange(entry->searching, std::nullopt));
  }
}

template <class Counts>
void FieldSurveys::count(const protocol::Batch& batch, const protocol::Selection& unreadable,
                         const Counts& counts, Instant now) {
  counters_.unreadable += unreadable.size();
  unreadable.for_each([&](std::size_t index) {
    const protocol::MessageView message = batch.message(index);
    fields_.load(batch, index);
    for (Entry* entry : all_.find(message.topic)) {
      if (!counts(entry->key.first, index) || !entry->survey.observe_failure(message, fields_) ||
          now < entry->counted_at + entry->wait)
        continue;
      const bool rested = now > entry->counted_at + 2 * unreadable_reports.longest;
      entry->wait = unreadable_reports.after(rested ? 0s : entry->wait);
      entry->counted_at = now;
      reports_.bring_forward(entry->key, now + entry->wait);
    }
  });
}

void FieldSurveys::observe_published(const qos::Arrival& part,
                                     const protocol::Selection& unreadable,
                                     const qos::Outbound::Recipients& recipients, Instant now) {
  follow_summaries();
  const protocol::Batch& batch = *part.batch;
  if (!searching_.empty() && !part.wanted.empty() &&
      !(batch.single_topic() && searching_.find(batch.message(part.wanted.first()).topic).empty()))
    part.wanted.for_each([&](std::size_t index) { search(batch, index, now); });
  const auto ends_here = [&](BrokerId broker, std::size_t index) {
    return std::ranges::none_of(recipients, [&](const auto& recipient) {
      return recipient.first == broker && !recipient.second.within(index, index + 1).empty();
    });
  };
  count(batch, unreadable, ends_here, now);
}

void FieldSurveys::observe_arrived(const protocol::Batch& batch,
                                   const protocol::Selection& unreadable, Instant now) {
  if (unreadable.empty()) return;
  follow_summaries();
  const auto is_own = [&](BrokerId broker, std::size_t /*index*/) { return broker == self_.id; };
  count(batch, unreadable, is_own, now);
}

void FieldSurveys::advance(Instant now) {
  follow_summaries();
  while (const std::optional<Key> key = reports_.pop(now)) {
    const auto [broker, check] = *key;
    const qos::Instance asker{broker, broker == self_.id
                                          ? self_.incarnation
                                          : summaries_.remote().all().at(broker).incarnation};
    Entry& entry = entries_.at(*key);
    if (stream_.backlog(asker) > findings_backlog) {
      reports_.set(*key, now + unreadable_reports.longest);
      continue;
    }
    // The next unreadable message has to set the timer again.
    entry.counted_at = now - entry.wait;
    stream_.send(
        asker, control::FieldReportT{.check = static_cast<std::uint64_t>(check),
                                     .findings = {routing::to_wire(entry.survey.take_findings())}});
  }
}

}  // namespace plait::broker
