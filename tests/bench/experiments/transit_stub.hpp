// A transit-stub network after GT-ITM, of 4,096 nodes: 4 transit domains of 16 nodes, each node
// with 3 stub domains of 21. Latency follows distance on a plane, and routes are shortest paths.
#pragma once

#include <functional>
#include <vector>

#include "overlay/graph.hpp"
#include "protocol/base/random.hpp"

namespace plait::experiments {

class TransitStub {
 public:
  using Node = std::uint32_t;
  static constexpr Node transit_nodes = 64;
  static constexpr Node nodes = 4096;

  /// The shortest paths from one node. Latencies are seconds.
  struct Routes {
    std::vector<Node> parent;
    std::vector<double> latency;
  };

  explicit TransitStub(protocol::Random& random);
  [[nodiscard]] Routes routes_from(Node origin) const;
  /// As the link-state database of an overlay with a broker at each node has it.
  [[nodiscard]] overlay::Graph graph(const std::function<BrokerId(Node)>& broker_at) const;

 private:
  struct Point {
    double x;
    double y;
  };

  static Point near(Point centre, double radius, protocol::Random& random);
  /// A connected random graph. Returns its first node.
  Node add_domain(Node size, Point centre, double radius, double density, protocol::Random& random);
  void link(Node a, Node b);

  std::vector<Point> points_;
  std::vector<std::vector<std::pair<Node, double>>> links_;
};

}  // namespace plait::experiments
