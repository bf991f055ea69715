// How a store takes a batch that it may have already. Policies decide how a batch is split among
// logs, and may have changed since the first try, so a retry is compared message by message. A
// producer that has restarted is another publisher, whose messages are known only by their ids.
#pragma once

#include "broker/store/store.hpp"
#include "protocol/wire/log_entry.hpp"

namespace plait::broker::store {

/// Returns false if the entry's log has one with that end, or with that publisher and sequence.
using Insert = std::function<bool(const Entry& entry)>;

/// Inserts the entry without the messages that its suspects have or have overtaken, and those whose
/// ids are taken, unless that leaves none.
Addition add_what_is_new(Store& store, const Entry& entry, const Insert& insert);

/// `newest` is the time of the entry before it in its log.
Entry entry_for(const protocol::LogEntry& logged, WallTime newest);

}  // namespace plait::broker::store
