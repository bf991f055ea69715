#include "faults/link.hpp"

#include "lab/relay.hpp"

namespace plait::faults {
namespace {

class RelayedLink final : public Link {
 public:
  RelayedLink(std::uint16_t port, lab::Shape shape) : relay_(port, shape, shape) {}

  [[nodiscard]] protocol::Address address() const override { return relay_.address(); }
  void set_shape(lab::Shape shape) override {
    relay_.set_shape(lab::Relay::forward, shape);
    relay_.set_shape(lab::Relay::backward, shape);
  }
  void cut() override { relay_.cut(); }
  void heal() override { relay_.heal(); }
  [[nodiscard]] std::array<std::uint64_t, 2> bytes() const override {
    return {relay_.bytes(lab::Relay::forward), relay_.bytes(lab::Relay::backward)};
  }

 private:
  lab::Relay relay_;
};

}  // namespace

std::unique_ptr<Link> relayed_link(std::uint16_t port, lab::Shape shape) {
  return std::make_unique<RelayedLink>(port, shape);
}

}  // namespace plait::faults
