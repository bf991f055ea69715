// An edge without a store cannot know that it has crashed. So a hub keeps the incarnations of such
// edges in its own store, and can tell of a crash that it has missed by being down itself.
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
      known_[name] = protocol::unpack<stored::KnownEdgeT>(value);
  }

  /// Null if it has a store, or has left owing nothing.
  [[nodiscard]] const stored::KnownEdgeT* find(const std::string& name) const {
    const auto found = known_.find(name);
    return found != known_.end() ? &found->second : nullptr;
  }
  void note(const std::string& name, stored::KnownEdgeT edge) {
    if (!storage_.present()) return;
    if (known_.size() >= most_ && !known_.contains(name))
      forget(std::string(known_.begin()->first));
    stored::KnownEdgeT& known = known_[name];
    if (known.incarnation == edge.incarnation && known.scopes == edge.scopes) return;
    known = std::move(edge);
    storage_.put(std::string(prefix) + name, protocol::pack(known));
  }
  void forget(const std::string& name) {
    if (known_.erase(name) > 0) storage_.put(std::string(prefix) + name, std::nullopt);
  }

 private:
  static constexpr std::string_view prefix = "edge/";

  qos::StableStorage& storage_;
  std::size_t most_;
  std::map<std::string, stored::KnownEdgeT> known_;
};

}  // namespace plait::broker::edge
