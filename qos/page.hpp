// Part of a backlog that is in the store and not in memory. It is erased once nothing refers to it.
#pragma once

#include <memory>

#include "protocol/base/bytes.hpp"
#include "protocol/base/limits.hpp"

namespace plait::qos {

struct Page {
  static constexpr std::size_t full_size = 512 * KiB;

  std::uint64_t key;
  std::size_t size;
  /// Its content, until that has been saved.
  Bytes unsaved{};
  bool reading = false;
};

using PagePtr = std::shared_ptr<Page>;

}  // namespace plait::qos
