// Reading a file that a person named.
#pragma once

#include <filesystem>
#include <string>

namespace plait::config {

/// Its first `most` bytes. Throws InputError with the name and the cause.
std::string read_file(const std::filesystem::path& file, std::size_t most);

}  // namespace plait::config
