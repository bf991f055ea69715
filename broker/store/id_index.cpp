#include "broker/store/id_index.hpp"

#include "broker/store/message_ids.hpp"

namespace plait::broker::store {

void IdIndex::add(const Entry& entry) {
  for (const auto& [index, key] : entry.ids)
    add_.run(entry.log, key, entry.end, entry.batch_first + index);
}

std::optional<FirstWithId> IdIndex::find(LogId log, ByteView key) {
  Statement::Rows rows = find_.rows(log, key);
  if (!rows.next()) return std::nullopt;
  return FirstWithId{static_cast<std::uint64_t>(rows.number(0)),
                     static_cast<PublisherId>(rows.number(1)),
                     static_cast<std::uint64_t>(rows.number(2))};
}

bool IdIndex::sweep(LogId log, std::uint64_t dropped, std::uint64_t left, std::size_t rows) {
  Sweep& state = sweeps_[log];
  state.dropped += dropped;
  const auto due = [&] { return 2 * state.dropped > left; };
  if (!state.next && !due()) return true;
  const Bytes first = std::exchange(state.next, std::nullopt).value_or(Bytes());
  if (first.empty()) state.dropped = 0;
  if (Statement::Rows found = skip_.rows(log, first, rows); found.next())
    state.next = Bytes(found.bytes(0));
  erase_.run(log, first, state.next.value_or(Bytes(max_id_key_size + 1, '\xFF')));
  return !state.next && !due();
}

}  // namespace plait::broker::store
