#include "query_layer/placement/graph.hpp"

#include <boost/unordered/unordered_flat_map.hpp>

namespace plait::query_layer::placement {
namespace {

/// Numbers the substreams of several lists in the order of their ids.
class Numbering {
 public:
  void add(std::span<const Substream> some) {
    for (const Substream& one : some) {
      const auto [entry, added] = numbers_.try_emplace(one.substream, all_.size());
      if (added) all_.push_back({one.substream, one.source, 0});
      double& rate = all_[entry->second].rate;
      rate = std::max(rate, sane(one.rate));
    }
  }

  std::vector<Substream> close() {
    std::ranges::sort(all_, {}, &Substream::substream);
    for (std::uint32_t number = 0; number < all_.size(); ++number)
      numbers_[all_[number].substream] = number;
    return std::move(all_);
  }

  [[nodiscard]] std::vector<std::uint32_t> numbers_of(std::span<const Substream> some) const {
    std::vector<std::uint32_t> numbers;
    numbers.reserve(some.size());
    for (const Substream& one : some) numbers.push_back(numbers_.at(one.substream));
    return numbers;
  }

 private:
  boost::unordered_flat_map<std::uint64_t, std::uint32_t> numbers_;
  std::vector<Substream> all_;
};

/// The new numbers keep the order of the old.
Interest renumbered(const Interest& interest, std::span<const std::uint32_t> numbers) {
  Interest result;
  interest.for_each([&](std::uint32_t old) { result.append(numbers[old]); });
  return result;
}

std::vector<Usage::Output> by_sink(std::vector<Usage::Output> outputs) {
  std::ranges::stable_sort(outputs, {}, &Usage::Output::sink);
  std::vector<Usage::Output> sums;
  for (const Usage::Output& output : outputs) {
    if (sums.empty() || sums.back().sink != output.sink) sums.push_back({output.sink, 0});
    sums.back().rate = sane(sums.back().rate + sane(output.rate));
  }
  return sums;
}

}  // namespace

double sane(double amount) {
  return amount > 0 ? std::min(amount, greatest_amount) : 0;
}

Graph graph_of(std::span<const Usage> units, BrokerId home) {
  Numbering numbering;
  for (const Usage& unit : units) numbering.add(unit.inputs);
  Graph graph{numbering.close(), {}};
  for (const Usage& unit : units) {
    Vertex vertex{.unit = unit.id,
                  .home = home,
                  .load = sane(unit.load),
                  .state_bytes = sane(static_cast<double>(unit.state_bytes)),
                  .budget = std::max(unit.budget, Duration{}),
                  .outputs = by_sink(unit.outputs),
                  .pinned = unit.pinned,
                  .loose = unit.fresh};
    std::vector<std::uint32_t> numbers = numbering.numbers_of(unit.inputs);
    std::ranges::sort(numbers);
    for (const std::uint32_t number : numbers) vertex.interest.append(number);
    graph.vertices.push_back(std::move(vertex));
  }
  return graph;
}

Graph join(std::vector<Graph> graphs) {
  if (graphs.size() == 1) return std::move(graphs.front());
  Numbering numbering;
  for (const Graph& graph : graphs) numbering.add(graph.substreams);
  Graph whole{numbering.close(), {}};
  for (Graph& graph : graphs) {
    const std::vector<std::uint32_t> numbers = numbering.numbers_of(graph.substreams);
    for (Vertex& vertex : graph.vertices) {
      vertex.interest = renumbered(vertex.interest, numbers);
      whole.vertices.push_back(std::move(vertex));
    }
  }
  return whole;
}

Graph subgraph(const Graph& graph, std::span<const std::uint32_t> vertices) {
  std::vector<Interest::Word> words((graph.substreams.size() / Interest::word_bits) + 1);
  for (std::uint32_t index = 0; index < words.size(); ++index) words[index].index = index;
  for (const std::uint32_t vertex : vertices)
    for (const Interest::Word& word : graph.vertices[vertex].interest.words())
      words[word.index].bits |= word.bits;

  Graph part;
  std::vector<std::uint32_t> numbers(graph.substreams.size());
  Interest(std::move(words)).for_each([&](std::uint32_t old) {
    numbers[old] = static_cast<std::uint32_t>(part.substreams.size());
    part.substreams.push_back(graph.substreams[old]);
  });
  for (const std::uint32_t vertex : vertices) {
    Vertex& copy = part.vertices.emplace_back(graph.vertices[vertex]);
    copy.interest = renumbered(copy.interest, numbers);
  }
  return part;
}

Vertex merge(const Vertex& a, const Vertex& b) {
  std::vector<Usage::Output> outputs = a.outputs;
  outputs.insert(outputs.end(), b.outputs.begin(), b.outputs.end());
  return {.home = a.home,
          .load = sane(a.load + b.load),
          .state_bytes = sane(a.state_bytes + b.state_bytes),
          .budget = a.budget,
          .interest = a.interest | b.interest,
          .outputs = by_sink(std::move(outputs)),
          .pinned = a.pinned,
          .loose = a.loose};
}

double load_of(const Graph& graph) {
  double load = 0;
  for (const Vertex& vertex : graph.vertices) load += vertex.load;
  return load;
}

}  // namespace plait::query_layer::placement
