// What the other end of a connection has proved in its TLS handshake.
#pragma once

#include <string>
#include <vector>

namespace plait::overlay {

struct Certificate {
  /// Who it is as a client; empty if the certificate is not one for clients.
  std::string user;
  /// The names under which it may link as a core broker. An edge's certificate has none.
  std::vector<std::string> brokers;
  /// The name under which it may link as an edge; empty if the certificate is not an edge's.
  std::string edge;
};

}  // namespace plait::overlay
