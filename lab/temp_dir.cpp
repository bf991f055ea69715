#include "lab/temp_dir.hpp"

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <system_error>

namespace plait::lab {

TempDir::TempDir() {
  std::string name = std::filesystem::temp_directory_path() / "plait-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(), "cannot make " + name);
  }
  path_ = name;
}

TempDir::~TempDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::filesystem::path TempDir::write(std::string_view name, std::string_view content) {
  std::filesystem::path file = path_ / name;
  if (!(std::ofstream(file, std::ios::binary) << content << std::flush)) {
    throw std::system_error(errno, std::generic_category(), "cannot write " + file.string());
  }
  return file;
}

}  // namespace plait::lab
