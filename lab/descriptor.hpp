// Ownership of a file descriptor.
#pragma once

#include <cerrno>
#include <string_view>
#include <system_error>
#include <utility>

#include <unistd.h>

namespace plait::lab {

/// Passes on the result of a system call, or throws std::system_error if it failed.
template <class Result>
Result checked(Result result, const char* what) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), what);
  return result;
}

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }

  [[nodiscard]] int get() const { return number_; }

 private:
  int number_ = -1;
};

/// Throws std::system_error, which says `what`.
inline void write_fully(const Descriptor& file, std::string_view text, const char* what) {
  while (!text.empty()) {
    text.remove_prefix(checked(::write(file.get(), text.data(), text.size()), what));
  }
}

}  // namespace plait::lab
