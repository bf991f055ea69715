// An edge's copy of the policies, records of logs and queries that its hub gives it. They go into
// its own registry, so they are stored, and hold while it is alone.
#pragma once

#include "broker/core/durable/log_directory.hpp"

namespace plait::broker::edge {

class MirrorCopy {
 public:
  explicit MirrorCopy(overlay::Overlay& overlay) : overlay_(overlay) {}

  /// Throws WireError if the registry is full.
  void handle(const wire::MirrorT& mirror, WallTime now);
  /// For wire::Serve.
  [[nodiscard]] std::uint64_t digest() const { return digest_; }

 private:
  void write(const std::string& key, const std::optional<std::string>& value, WallTime now);

  overlay::Overlay& overlay_;
  std::map<BrokerId, overlay::LinkStateDatabase::Distant> holders_;
  /// 0 is that of no entries, and the store may have some.
  std::uint64_t digest_ = 1;
};

}  // namespace plait::broker::edge
