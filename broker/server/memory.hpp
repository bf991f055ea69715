// What the process may have of its machine's memory, and what it has.
#pragma once

#include <cstddef>
#include <filesystem>

namespace plait::broker::server {

/// The machine's memory, or the least limit of the process's cgroup and its ancestors, of either
/// version. The files are looked for below `root`.
std::size_t available_memory(const std::filesystem::path& root = "/");

/// The bytes of the pages that hold the process's code, or anything that it has allocated. It takes
/// some tens of microseconds. 0 under a sanitizer, which has an allocator of its own.
std::size_t allocated_memory();
/// Gives free pages back to the system now, and not in a second.
void release_free_memory();
/// Unmaps the pages of the program's and its libraries' code and constants. Those that are used
/// again come back from the page cache, and those that only the start has used are free to go.
void release_code_pages();

}  // namespace plait::broker::server
