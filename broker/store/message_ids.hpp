// How a broker tells apart the ids that publishers give their messages. An id counts for one user
// and one topic. The origin writes the user into the message, as its `id_owner`, so the copies and
// readers of a log derive the same key.
#pragma once

#include <utility>

#include "protocol/batch.hpp"

namespace plait::broker::store {

/// 0 for the anonymous user.
std::uint64_t id_owner(std::string_view user);

/// The batch's records with `owner` for each id, unless they all have it. Throws WireError if that
/// makes them too large.
std::optional<Bytes> with_id_owner(const protocol::Batch& batch, std::uint64_t owner);

inline constexpr std::size_t max_id_key_size = 64;

/// Empty if the message has no id. Keys are stored. Those of ids that count up, or begin with a
/// time, lie close together, so that a commit writes few pages of their index.
Bytes id_key(const protocol::MessageView& message);

/// Stands for a key in memory.
using IdDigest = std::pair<std::uint64_t, std::uint64_t>;
std::optional<IdDigest> id_digest(const protocol::MessageView& message);

}  // namespace plait::broker::store
