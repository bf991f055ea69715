// Saves one named query's state in the store, together with how far it has read the durable topics.
// That takes a moment at which the query has no work in progress. If none comes by itself, the
// query's input is held back briefly.
#pragma once

#include "broker/queries/host.hpp"

namespace plait::broker::queries {

inline constexpr std::string_view checkpoint_prefix = "checkpoint/";

class Checkpointer {
 public:
  Checkpointer(const Services& services, Host& host, std::string_view name,
               std::uint64_t definition)
      : services_(services),
        host_(host),
        key_(std::string(checkpoint_prefix).append(name)),
        definition_(definition) {}

  /// `published`: its results so far have been acknowledged. `closing`: the broker is shutting
  /// down. Returns when to call again, if no event comes first.
  Instant advance(QueryId id, bool published, bool closing, Instant now);
  /// The store has been given the query as it is, or there is no store.
  [[nodiscard]] bool current(QueryId id) const {
    return !services_.storage.present() || (saved_activity_ == host_.activity(id) && closed_);
  }

 private:
  const Services& services_;
  Host& host_;
  std::string key_;
  std::uint64_t definition_;
  std::optional<std::uint64_t> saved_activity_;
  std::uint64_t saved_hash_ = 0;
  bool closed_ = false;
  Instant due_;
  Instant held_until_;
};

}  // namespace plait::broker::queries
