#include "broker/edge/hub/recall_server.hpp"

#include "broker/edge/recall_digest.hpp"

namespace plait::broker::edge {
namespace {

constexpr std::size_t full_answer = 64 * KiB;

}  // namespace

void answer_recall(const wire::RecallT& recall, const retained::Store& retained,
                   const Session& session, EdgeLink& link, Instant now) {
  protocol::check_received([&] { protocol::check_pattern(recall.pattern); });
  const Rights& rights = *session.rights;
  RecallDigest digest(recall.filter);
  wire::RecalledT answer{.request_id = recall.request_id, .until = recall.until};
  Bytes records;
  // The answer ends with its last entry if it is full, and with the last topic that the edge may
  // know of if the search is long.
  std::optional<std::string> full_at;
  std::string_view known;
  std::size_t searched = 0;
  bool cut = false;
  const auto visit = [&](const retained::Entry& entry) {
    const std::string_view topic = entry.message().topic;
    if (!recall.until.empty() && topic > recall.until) return false;
    cut = ++searched > 2 * recall_range && !known.empty();
    if (cut) return false;
    if (!rights.allows(Action::subscribe, topic)) return true;
    known = topic;
    // A deletion matters only where the edge may have a message of its own.
    const bool due = !session.has_published(*entry.batch) &&
                     (entry.live(now) || rights.allows(Action::publish, topic));
    if (!due || !digest.add(entry, now) || full_at) return true;
    answer.entries.push_back(entry.to_wire(records, now));
    if (records.size() + (answer.entries.size() * sizeof(wire::RetainedEntryT)) >= full_answer)
      full_at = topic;
    return true;
  };
  if (rights.allows_part(Action::subscribe, recall.pattern))
    retained.scan(recall.pattern, recall.after, visit);
  link.spend(10us + (100ns * static_cast<int>(recall.filter.size())) +
             (200ns * static_cast<std::int64_t>(searched * (1 + digest.weight()))));

  if (!cut && digest.value() == recall.digest) {
    return link.send_bulk(
        wire::RecalledT{.request_id = recall.request_id, .same = true, .until = recall.until});
  }
  if (cut) answer.until = known;
  if (full_at) answer.until = *full_at;
  link.send_bulk(answer, records);
}

}  // namespace plait::broker::edge
