#include <deque>

#include "lab/relay.hpp"
#include "lab/wan/backend.hpp"

namespace plait::lab::wan {
namespace {

class RelayBackend final : public Backend {
 public:
  explicit RelayBackend(const std::vector<std::uint16_t>& ports) {
    for (const std::uint16_t port : ports) relays_.emplace_back(port);
  }

  [[nodiscard]] std::string listening_host() const override { return "127.0.0.1"; }

  [[nodiscard]] protocol::Address far_end(std::size_t link) const override {
    return relays_.at(link).address();
  }

  [[nodiscard]] std::filesystem::path network_of(std::string_view /*site*/) const override {
    return {};
  }

  void shape(Way way, const Conditions& conditions) override {
    Relay& relay = relays_.at(way.link);
    const Relay::Direction direction = way.forward ? Relay::forward : Relay::backward;
    relay.set_shape(direction, conditions.shape);
    if (conditions.failed) {
      relay.cut(direction);
    } else {
      relay.heal(direction);
    }
  }

 private:
  std::deque<Relay> relays_;
};

}  // namespace

std::unique_ptr<Backend> make_relay_backend(const std::vector<std::uint16_t>& ports) {
  return std::make_unique<RelayBackend>(ports);
}

}  // namespace plait::lab::wan
