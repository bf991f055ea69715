// The first mapping when parts are tight. Taking vertices one by one then goes wrong: each joins a
// half-full part for the little that it shares with strangers. Filling one part after another with
// the vertices that gain most by being there keeps likes together, in parts that are neighbours.
#include <cmath>

#include "query_layer/placement/mapping.hpp"

namespace plait::query_layer::placement {
namespace {

/// How many of the parts still to be filled stand for them all.
constexpr std::size_t rival_count = 8;
/// Growth sees only the next vertex, and would rather go on with a group whose sinks are far away
/// than pay once for starting another.
constexpr float result_weight = 1.5F;

}  // namespace

void Mapping::grow(std::span<const Part> order) {
  std::vector<std::uint32_t> waiting;
  for (std::uint32_t vertex = 0; vertex < vertices_.size(); ++vertex)
    if (assignment_[vertex] == no_part && vertices_[vertex].load > 0) waiting.push_back(vertex);

  for (; order.size() > 1 && !waiting.empty(); order = order.subspan(1)) {
    const Part part = order.front();
    std::vector<Part> rivals;
    const std::size_t stride = ((order.size() - 2) / rival_count) + 1;
    for (std::size_t index = order.size() - 1; index > 0; index -= std::min(index, stride))
      rivals.push_back(order[index]);
    while (true) {
      const std::vector<float> premiums = traffic_.premiums(part, rivals);
      std::pair best(double{INFINITY}, waiting.end());
      for (auto vertex = waiting.begin(); vertex != waiting.end(); ++vertex) {
        if (!fits(*vertex, part) || std::isinf(fixed(*vertex)[part])) continue;
        float premium = fixed(*vertex)[part];
        for (const Part rival : rivals)
          premium -= fixed(*vertex)[rival] / static_cast<float>(rivals.size());
        premium *= result_weight;
        vertices_[*vertex].interest.for_each(
            [&](std::uint32_t substream) { premium += premiums[substream]; });
        best = std::min(best, {premium / vertices_[*vertex].load, vertex});
      }
      if (best.second == waiting.end()) break;
      put(*best.second, part);
      waiting.erase(best.second);
    }
  }
  complete();
}

}  // namespace plait::query_layer::placement
