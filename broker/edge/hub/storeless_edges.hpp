// An edge without a store cannot know that it has crashed, nor that it has run alone since its hub
// last saw it. So a hub remembers the incarnations of such edges. It keeps them in its own store,
// and can tell of a crash that it has missed by being down itself.
#pragma once

#include <stored_edge_generated.h>

#include "protocol/wire/packing.hpp"
#include "qos/control/stable_storage.hpp"

namespace plait::broker::edge {

class StorelessEdges {
 public:
  /// It keeps the `most` of them. Throws WireError if the store's records are malformed.
  StorelessEdges(qos::StableStorage& storage, std::size_t most) : storage_(storage), most_(most) {
    for (const auto& [name, value] : storage.take_saved(prefix))
      known_[name].edge = protocol::unpack<stored::KnownEdgeT>(value);
  }

  /// The incarnation before this one, unless that left owing nothing at `vouched_since` or later.
  [[nodiscard]] const stored::KnownEdgeT* suspect(const std::string& name, Incarnation incarnation,
                                                  Instant vouched_since) const {
    const auto found = known_.find(name);
    if (found == known_.end()) return nullptr;
    const auto& [edge, left] = found->second;
    return edge.incarnation != incarnation && left < vouched_since ? &edge : nullptr;
  }
  void note(const std::string& name, stored::KnownEdgeT edge) {
    if (known_.size() >= most_ && !known_.contains(name))
      forget(std::string(known_.begin()->first));
    Known& known = known_[name];
    if (known.edge.incarnation == edge.incarnation && known.edge.scopes == edge.scopes) return;
    known = {std::move(edge)};
    if (storage_.present()) storage_.put(std::string(prefix) + name, protocol::pack(known.edge));
  }
  void handle_left(const std::string& name, Instant now) {
    if (const auto found = known_.find(name); found != known_.end()) found->second.left = now;
  }
  void forget(const std::string& name) {
    if (known_.erase(name) > 0 && storage_.present())
      storage_.put(std::string(prefix) + name, std::nullopt);
  }

 private:
  struct Known {
    stored::KnownEdgeT edge;
    Instant left = Instant::min();
  };
  static constexpr std::string_view prefix = "edge/";

  qos::StableStorage& storage_;
  std::size_t most_;
  std::map<std::string, Known> known_;
};

}  // namespace plait::broker::edge
