// Real brokers joined by a back end's links, to which steps are applied. Destroying it kills the
// brokers and removes the links.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "lab/broker_process.hpp"
#include "lab/wan/snapshot.hpp"

namespace plait::lab::wan {

/// Each is a process, and a full mesh has a link for each pair.
inline constexpr std::size_t max_lab_sites = 32;

/// Asked now and then during long work: whether to give it up.
using Stopping = std::function<bool()>;

class Testbed {
 public:
  /// Makes the links, with netem if that works here and no back end is `wanted`. Throws InputError
  /// for a topology that the back end cannot emulate. The brokers log into `folder`.
  Testbed(Topology topology, std::optional<BackendKind> wanted, std::filesystem::path folder);

  /// Starts the brokers and waits until each sees every link up, or throws std::runtime_error.
  void start(const Stopping& stopping);
  /// From a line such as `fail uk france`. One that is refused changes nothing.
  void apply(std::string_view line);
  [[nodiscard]] Snapshot snapshot();

 private:
  void choose_backend(std::optional<BackendKind> wanted);
  void start_broker(const std::string& site);
  [[nodiscard]] bool has_converged(const std::string& site) const;
  [[nodiscard]] Conditions conditions(Way way) const;
  [[nodiscard]] std::vector<Way> all_ways() const;
  [[nodiscard]] std::filesystem::path log_of(const std::string& site) const;

  Topology topology_;
  std::filesystem::path folder_;
  std::set<Way> failed_;
  BackendKind kind_ = BackendKind::relay;
  std::string reason_;
  std::unique_ptr<Backend> backend_;
  std::map<std::string, BrokerProcess> brokers_;
};

}  // namespace plait::lab::wan
