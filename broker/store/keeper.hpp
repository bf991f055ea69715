// Keeps the two maps that every broker shares, the registry and the retained messages, in the
// store.
#pragma once

#include "broker/retained/store.hpp"
#include "broker/store/storage.hpp"
#include "overlay/registry.hpp"

namespace plait::broker::store {

class Keeper {
 public:
  /// Fills both from the store. Throws WireError.
  Keeper(Storage& storage, overlay::Registry& registry, retained::Store& retained, Now now);

  /// Puts what has changed. Call it in every turn.
  void save();
  /// Calls back once the changes so far are on disk, or at once if there is no store.
  void when_saved(Storage::Saved done);

 private:
  Storage& storage_;
  overlay::Registry& registry_;
  retained::Store& retained_;
};

}  // namespace plait::broker::store
