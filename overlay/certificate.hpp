// What the other end of a connection has proved in its TLS handshake.
#pragma once

#include <string>
#include <vector>

namespace plait::overlay {

struct Certificate {
  /// Who it is as a client; empty if the certificate is not one for clients.
  std::string user;
  /// The names under which it may link as a broker.
  std::vector<std::string> brokers;
};

}  // namespace plait::overlay
