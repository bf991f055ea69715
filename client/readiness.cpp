#include "client/readiness.hpp"

#include <cerrno>
#include <system_error>
#include <utility>

#include <plait/errors.hpp>
#include <sys/eventfd.h>
#include <unistd.h>

namespace plait::client {

Readiness::Readiness() : descriptor_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (descriptor_ < 0)
    throw Error("cannot make a descriptor: " + std::generic_category().message(errno));
}

Readiness::~Readiness() {
  ::close(descriptor_);
}

void Readiness::set(bool readable) {
  if (std::exchange(readable_, readable) == readable) return;
  eventfd_t count = 1;
  readable ? ::eventfd_write(descriptor_, count) : ::eventfd_read(descriptor_, &count);
}

}  // namespace plait::client
