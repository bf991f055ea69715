#include "query_layer/operators/timeline.hpp"

namespace plait::query_layer {

Timeline::Place Timeline::add(EventTime time, Entry entry) {
  bytes_ += entry.bytes();
  const auto place = entries_.emplace_hint(entries_.end(), time, std::move(entry));
  auto& of_key = by_key_[place->second.key];
  of_key.emplace_hint(of_key.end(), time, place);
  return place;
}

void Timeline::erase(Place place) {
  bytes_ -= place->second.bytes();
  const auto found = by_key_.find(place->second.key);
  auto at = found->second.lower_bound(place->first);
  while (at->second != place) ++at;
  found->second.erase(at);
  if (found->second.empty()) by_key_.erase(found);
  entries_.erase(place);
}

std::optional<Timeline::Place> Timeline::find(const TableRow& retraction,
                                              std::optional<EventTime> time) {
  const auto found = by_key_.find(retraction.stamp().key);
  if (found == by_key_.end()) return std::nullopt;
  const auto [first, end] = time ? found->second.equal_range(*time)
                                 : std::pair(found->second.begin(), found->second.end());
  const auto at = find_retracted(first, end, retraction, [](const auto& each) -> const HeldRow& {
    return each.second->second.row;
  });
  return at == end ? std::nullopt : std::optional(at->second);
}

void Timeline::save(CellWriter& out) const {
  out.count(entries_.size());
  for (const auto& [time, entry] : entries_) {
    out.time(time);
    out.text(entry.key);
    entry.row.save(out);
    out.count(entry.partners);
    out.flag(entry.answered);
  }
}

void Timeline::restore(CellReader& in) {
  for (std::uint64_t left = in.count(); left > 0; --left) {
    const EventTime time = in.time();
    add(time, {Bytes(in.text()), HeldRow::restore(in), in.count(), in.format() > 1 && in.flag()});
  }
}

}  // namespace plait::query_layer
