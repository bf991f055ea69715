// Keeps the two maps that every broker shares, the registry and the retained messages, in the
// store.
//
// An edge's registry is its own, and has keys of its own, so nothing of it can ever reach the core.
// A broker that has been in the core takes along only what is its own business as it becomes one.
#pragma once

#include "broker/core/retained/store.hpp"
#include "broker/store/storage.hpp"
#include "overlay/overlay.hpp"

namespace plait::broker::restart {

class MetadataStore final : public qos::StableStorage {
 public:
  /// Fills both from the store. Throws WireError.
  MetadataStore(store::Storage& storage, overlay::Overlay& overlay, retained::Store& retained,
                bool inherited, Now now);

  void save();
  /// It also waits for the changes to both maps so far.
  void when_saved(Saved done) override;
  [[nodiscard]] bool present() const override { return storage_.present(); }
  [[nodiscard]] bool full() const override { return storage_.full(); }
  std::map<std::string, Bytes> take_saved(std::string_view prefix) override {
    return storage_.take_saved(prefix);
  }
  void put(std::string key, std::optional<Bytes> value) override {
    storage_.put(std::move(key), std::move(value));
  }

 private:
  store::Storage& storage_;
  overlay::Registry& registry_;
  retained::Store& retained_;
  std::string_view registry_prefix_;
};

}  // namespace plait::broker::restart
