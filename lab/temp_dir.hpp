// A private temporary folder that is removed with all that is in it.
#pragma once

#include <filesystem>
#include <string_view>

namespace plait::lab {

class TempDir {
 public:
  TempDir();
  ~TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  /// Makes or replaces a file in the folder, and returns its path.
  std::filesystem::path write(std::string_view name, std::string_view content);

 private:
  std::filesystem::path path_;
};

}  // namespace plait::lab
