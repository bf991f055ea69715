// A level-triggered file descriptor for the application's own event loop, on an eventfd. Only a
// change of level costs a system call.
#pragma once

namespace plait::client {

class Readiness {
 public:
  /// Throws Error if the process has no descriptor to spare.
  Readiness();
  Readiness(const Readiness&) = delete;
  Readiness& operator=(const Readiness&) = delete;
  ~Readiness();

  [[nodiscard]] int descriptor() const { return descriptor_; }
  void set(bool readable);

 private:
  int descriptor_;
  bool readable_ = false;
};

}  // namespace plait::client
