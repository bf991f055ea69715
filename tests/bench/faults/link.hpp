// An emulated link between two sites, the same both ways.
#pragma once

#include <array>

#include "lab/relay.hpp"

namespace plait::faults {

class Link {
 public:
  virtual ~Link() = default;

  virtual void set_shape(lab::Shape shape) = 0;
  /// Nothing passes, and neither end is told.
  virtual void cut() = 0;
  virtual void heal() = 0;
  /// So far from the site that dials, and to it.
  [[nodiscard]] virtual std::array<std::uint64_t, 2> bytes() const = 0;
};

/// It needs no privileges, but each broker's TCP sees a perfect network.
class RelayedLink final : public Link {
 public:
  RelayedLink(std::uint16_t port, lab::Shape shape) : relay_(port, shape, shape) {}

  [[nodiscard]] lab::Relay& relay() { return relay_; }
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

}  // namespace plait::faults
