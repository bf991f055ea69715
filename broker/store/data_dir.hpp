// The folder of a store. Every function throws std::runtime_error with the file and the cause.
#pragma once

#include <filesystem>
#include <memory>

#include "broker/store/store.hpp"

namespace plait::broker::store {

/// Creates what is missing, and locks the folder for as long as the store lives. A store that is
/// newer or damaged is left as it is. One without an id gets `fresh_id`.
std::unique_ptr<Store> open_store(const std::filesystem::path& folder, std::uint64_t fresh_id);

/// Writes the store as it is at one moment, also while its broker runs, to a new file.
void back_up(const std::filesystem::path& folder, const std::filesystem::path& file);
/// Checks a backup, and makes it the store of a folder that has none.
void restore(const std::filesystem::path& file, const std::filesystem::path& folder);

}  // namespace plait::broker::store
