#include "broker/server/memory.hpp"

#include <doctest/doctest.h>

#include "lab/temp_dir.hpp"

namespace plait::broker::server {

TEST_CASE("a broker may have the least of its machine's memory and its cgroups' limits") {
  lab::TempDir root;
  const std::size_t machine = available_memory(root.path());
  const auto write = [&](const std::filesystem::path& file, std::string_view text) {
    std::filesystem::create_directories(root.path() / file.parent_path());
    root.write(file.string(), text);
  };
  std::size_t expected = 300'000'000;
  SUBCASE("without a limit") {
    write("proc/self/cgroup", "0::/plait\n");
    write("sys/fs/cgroup/plait/memory.max", "max\n");
    expected = machine;
  }
  SUBCASE("of a slice above its service") {
    write("proc/self/cgroup", "0::/system.slice/plait.service\n");
    write("sys/fs/cgroup/system.slice/plait.service/memory.max", "400000000\n");
    write("sys/fs/cgroup/system.slice/memory.high", "300000000\n");
  }
  SUBCASE("of a container, in version 1") {
    write("proc/self/cgroup", "5:cpu,cpuacct:/docker/1f\n4:memory:/docker/1f\n");
    write("sys/fs/cgroup/memory/memory.limit_in_bytes", "300000000\n");
  }
  CHECK(available_memory(root.path()) == expected);
}

}  // namespace plait::broker::server
