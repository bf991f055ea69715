// Everything that a Node is told when it starts.
#pragma once

#include "config/access.hpp"
#include "overlay/options.hpp"
#include "qos/options.hpp"
#include "query_layer/runtime/options.hpp"

namespace plait::config {

struct ClientLimits {
  /// Clients, brokers and unfinished handshakes together.
  std::size_t connections = 50'000;
  /// Unfinished handshakes. Beyond this, or `connections`, a new one displaces an older one.
  std::size_t handshakes = 4096;
  /// The memory for clients' partly received frames and packets.
  std::size_t unfinished_input = 1024 * MiB;
  /// The memory for retained messages, beyond which new ones are refused.
  std::size_t retained = 256 * MiB;
  /// Of all clients together.
  std::size_t subscriptions = 2'000'000;
  /// The most that is on its way to one client, and the backlog of one that slows its publishers.
  std::size_t window = 4 * MiB;
  /// Kept in memory for one client. Beyond it and the store's share, its publishers wait.
  std::size_t buffer = 64 * MiB;

  /// How long a session outlives its connection.
  Duration resume_within = 30s;
};

/// For each file named in [tls], by its key: when its first certificate or list expires.
using Expiries = std::map<std::string, std::chrono::sys_seconds>;

struct NodeOptions {
  overlay::Options overlay;
  qos::Options qos;
  ClientLimits clients;
  Access access;
  query_layer::RuntimeOptions queries;
  qos::OffloadOptions offload;
  /// For the metrics. The shell fills it in, as it reads the files.
  Expiries expiries;
};

}  // namespace plait::config
