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
  struct Known {
    stored::KnownEdgeT edge;
    /// When it left owing nothing, if this incarnation of the hub saw that.
    Instant left = Instant::min();
    /// It was still telling of an earlier crash as further topics turned up.
    bool after_crash = false;
  };

  /// It keeps the `most` of them, and drops first those that have left.
  /// Throws WireError if the store's records are malformed.
  StorelessEdges(qos::StableStorage& storage, std::size_t most) : storage_(storage), most_(most) {
    for (const auto& [name, value] : storage.take_saved(prefix))
      known_[name].edge = protocol::unpack<stored::KnownEdgeT>(value);
  }

  [[nodiscard]] const Known* find(const std::string& name) const {
    const auto found = known_.find(name);
    return found != known_.end() ? &found->second : nullptr;
  }
  void note(const std::string& name, stored::KnownEdgeT edge) {
    if (known_.size() >= most_ && !known_.contains(name)) make_room();
    Known& known = known_[name];
    if (known.edge.incarnation == edge.incarnation && known.edge.scopes == edge.scopes) return;
    known = {std::move(edge)};
    if (storage_.present()) storage_.put(std::string(prefix) + name, protocol::pack(known.edge));
  }
  void handle_left(const std::string& name, Incarnation incarnation, bool after_crash,
                   Instant now) {
    const auto found = known_.find(name);
    if (found == known_.end() || found->second.edge.incarnation != incarnation) return;
    found->second.left = now;
    found->second.after_crash = after_crash;
  }
  void forget(const std::string& name) {
    if (known_.erase(name) > 0 && storage_.present())
      storage_.put(std::string(prefix) + name, std::nullopt);
  }

 private:
  static constexpr std::string_view prefix = "edge/";

  void make_room() {
    const auto left = std::ranges::find_if(
        known_, [](const auto& each) { return each.second.left != Instant::min(); });
    forget(std::string((left != known_.end() ? left : known_.begin())->first));
  }

  qos::StableStorage& storage_;
  std::size_t most_;
  std::map<std::string, Known> known_;
};

}  // namespace plait::broker::edge
