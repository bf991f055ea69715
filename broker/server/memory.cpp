#include "broker/server/memory.hpp"

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <span>
#include <string>

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef PLAIT_JEMALLOC
#include <jemalloc/jemalloc.h>

/// Free pages go back to the system within a second, on a thread of their own, however many are
/// freed at once. One arena for each of a few threads would only keep more of them.
const char* malloc_conf =  // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)
    "background_thread:true,dirty_decay_ms:1000,muzzy_decay_ms:0,narenas:2,thp:never,"
    "oversize_threshold:0";
#endif

namespace plait::broker::server {
namespace {

/// The least number in the files of that name, from a cgroup up to its mount point. A container's
/// own cgroup is that point, whatever its path.
std::size_t least_limit(const std::filesystem::path& mount, std::filesystem::path group,
                        const char* name) {
  std::size_t least = SIZE_MAX;
  for (;; group = group.parent_path()) {
    if (std::size_t limit = 0; std::ifstream(mount / group / name) >> limit)
      least = std::min(least, limit);
    if (group.empty()) return least;
  }
}

}  // namespace

std::size_t available_memory(const std::filesystem::path& root) {
  auto least = static_cast<std::size_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE));
  const std::filesystem::path mounts = root / "sys/fs/cgroup";
  // Each line is ID:CONTROLLERS:PATH, and version 2 names no controllers (cgroups(7)).
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, path);) {
    const std::filesystem::path group = std::filesystem::path(path).relative_path();
    if (controllers.empty()) {
      least = std::min({least, least_limit(mounts, group, "memory.max"),
                        least_limit(mounts, group, "memory.high")});
    } else if (controllers.find("memory") != std::string::npos) {
      least = std::min(least, least_limit(mounts / "memory", group, "memory.limit_in_bytes"));
    }
  }
  return least;
}

void release_code_pages() {
  const auto release = [](dl_phdr_info* object, std::size_t /*size*/, void* /*context*/) {
    const auto page = static_cast<std::uintptr_t>(::sysconf(_SC_PAGESIZE));
    for (const ElfW(Phdr) & segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      const std::uintptr_t start = object->dlpi_addr + segment.p_vaddr;
      const std::uintptr_t first = (start + page - 1) / page * page;
      const std::uintptr_t end = (start + segment.p_filesz) / page * page;
      if (segment.p_type == PT_LOAD && (segment.p_flags & PF_W) == 0 && first < end) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as integers.
        ::madvise(reinterpret_cast<void*>(first), end - first, MADV_DONTNEED);
      }
    }
    return 0;
  };
  ::dl_iterate_phdr(release, nullptr);
}

#ifdef PLAIT_JEMALLOC

std::size_t allocated_memory() {
  // Writing the epoch brings the statistics up to date.
  std::uint64_t epoch = 1;
  ::mallctl("epoch", nullptr, nullptr, &epoch, sizeof epoch);
  const auto statistic = [](const char* name) {
    std::size_t value = 0;
    std::size_t size = sizeof value;
    ::mallctl(name, &value, &size, nullptr, 0);
    return value;
  };
  std::size_t ignored = 0;
  std::size_t code_pages = 0;
  std::ifstream("/proc/self/statm") >> ignored >> ignored >> code_pages;
  return statistic("stats.active") + statistic("stats.metadata") +
         code_pages * ::sysconf(_SC_PAGESIZE);
}

void release_free_memory() {
  static const std::string all_arenas = "arena." + std::to_string(MALLCTL_ARENAS_ALL) + ".purge";
  ::mallctl(all_arenas.c_str(), nullptr, nullptr, nullptr, 0);
}

#else

std::size_t allocated_memory() {
  return 0;
}

void release_free_memory() {}

#endif

}  // namespace plait::broker::server
