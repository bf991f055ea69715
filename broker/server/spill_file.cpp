#include "broker/server/spill_file.hpp"

#include <filesystem>

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "protocol/base/limits.hpp"

namespace plait::broker::server {
namespace {

class TemporaryFile final : public query_layer::SpillFile {
 public:
  TemporaryFile() {
    std::error_code error;
    folder_ = std::filesystem::temp_directory_path(error);
    if (error)
      throw query_layer::SpillError(
          "its rows cannot be sorted, as the temporary folder is missing; set TMPDIR");
    std::string name = folder_ / "plait-spill-XXXXXX";
    descriptor_ = ::mkostemp(name.data(), O_CLOEXEC);
    if (descriptor_ < 0) fail(errno);
    ::unlink(name.c_str());
  }
  ~TemporaryFile() override { ::close(descriptor_); }

  void append(ByteView bytes) override {
    std::error_code unknown;
    const std::filesystem::space_info space = std::filesystem::space(folder_, unknown);
    if (space.available < bytes.size() + std::min<std::uintmax_t>(space.capacity / 20, 1024 * MiB))
      fail(ENOSPC);
    while (!bytes.empty())
      bytes.remove_prefix(checked(::write(descriptor_, bytes.data(), bytes.size())));
  }

  void read(std::uint64_t offset, std::size_t size, Bytes& out) override {
    out.resize(out.size() + size);
    for (std::size_t done = 0; done < size;)
      done += checked(::pread(descriptor_, &out[out.size() - size + done], size - done,
                              static_cast<off_t>(offset + done)));
  }

 private:
  [[nodiscard]] std::size_t checked(ssize_t moved) const {
    if (moved <= 0) fail(moved < 0 ? errno : EIO);
    return static_cast<std::size_t>(moved);
  }

  [[noreturn]] void fail(int error) const {
    throw query_layer::SpillError(fmt::format(
        "its rows cannot be sorted in the temporary folder {}: {}; set TMPDIR to one with room",
        folder_.string(), std::generic_category().message(error)));
  }

  std::filesystem::path folder_;
  int descriptor_ = -1;
};

}  // namespace

std::unique_ptr<query_layer::SpillFile> open_spill_file() {
  return std::make_unique<TemporaryFile>();
}

}  // namespace plait::broker::server
