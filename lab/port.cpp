#include "lab/port.hpp"

#include "lab/socket.hpp"

namespace plait::lab {

ReservedPort::ReservedPort() : socket_(tcp_socket()) {
  set_option(socket_, SOL_SOCKET, SO_REUSEADDR, 1);
  number_ = bind_loopback(socket_);
}

}  // namespace plait::lab
