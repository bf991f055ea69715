// What carries a lab's links. A back end makes every link of its topology, and they last as long as
// it does. Use one from a single thread.
#pragma once

#include <memory>

#include "lab/scenario.hpp"
#include "protocol/base/address.hpp"

namespace plait::lab::wan {

enum class BackendKind : std::uint8_t { netem, relay };

BackendKind parse_backend(std::string_view text);
std::string_view to_string(BackendKind kind);
/// Throws InputError for what that back end cannot emulate.
void check_emulated(BackendKind kind, Duration jitter);

/// One direction of one link, as it is at present.
struct Conditions {
  Shape shape;
  bool failed = false;
};

class Backend {
 public:
  Backend() = default;
  virtual ~Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;

  /// Where brokers have to listen for their peers to reach them.
  [[nodiscard]] virtual std::string listening_host() const = 0;
  /// What the link's `from` dials.
  [[nodiscard]] virtual protocol::Address far_end(std::size_t link) const = 0;
  /// The file of the site's network namespace, or nothing if it has none of its own.
  [[nodiscard]] virtual std::filesystem::path network_of(std::string_view site) const = 0;
  virtual void shape(Way way, const Conditions& conditions) = 0;
};

// `ports` has, for each link, the port on which its `to` listens.

/// A relay on loopback for each link.
std::unique_ptr<Backend> make_relay_backend(const std::vector<std::uint16_t>& ports);
/// A namespace for each site and a veth pair for each link, with netem on both ends.
std::unique_ptr<Backend> make_netem_backend(const Topology& topology,
                                            const std::vector<std::uint16_t>& ports);

/// Why netem does not work here, found by trying it on one link. Nothing if it does.
std::optional<std::string> netem_obstacle();

}  // namespace plait::lab::wan
