#include "kafka/wakeup.hpp"

#include <array>
#include <cerrno>
#include <system_error>

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "kafka/stop.hpp"

namespace plait::kafka {

Wakeup::Wakeup() : event_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (event_ < 0) throw std::system_error(errno, std::generic_category(), "eventfd");
}

Wakeup::~Wakeup() {
  ::close(event_);
}

void Wakeup::watch(rd_kafka_queue_t* queue) const {
  const eventfd_t one = 1;
  rd_kafka_queue_io_event_enable(queue, event_, &one, sizeof one);
}

void Wakeup::signal() const {
  ::eventfd_write(event_, 1);
}

void Wakeup::wait(int descriptor) const {
  std::array<pollfd, 2> watched{{{event_, POLLIN, 0}, {descriptor, POLLIN, 0}}};
  ::poll(watched.data(), watched.size(), milliseconds_in(stop_check_interval));
  if (eventfd_t count = 0; watched[0].revents != 0) ::eventfd_read(event_, &count);
}

}  // namespace plait::kafka
