// Network namespaces that have no name. Only descriptors and processes keep one alive, so the
// kernel removes it, with its devices, however its maker ends. Failures throw std::system_error.
#pragma once

#include <filesystem>

#include "lab/descriptor.hpp"

namespace plait::lab::wan {

class NetworkNamespace {
 public:
  /// It has no device but loopback, which is down.
  NetworkNamespace();

  /// For this and other processes of the same user.
  [[nodiscard]] std::filesystem::path file() const;

 private:
  Descriptor handle_;
};

/// While it lives this thread is in another namespace. The sockets, threads and children that the
/// thread makes meanwhile stay there.
class Visit {
 public:
  /// With no file it stays where it is.
  explicit Visit(const std::filesystem::path& file);
  ~Visit();
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;

 private:
  Descriptor home_;
};

}  // namespace plait::lab::wan
