#include "query_layer/placement/ledger.hpp"

#include "query_layer/placement/partition.hpp"

namespace plait::query_layer::placement {
namespace {

/// Where no round comes to replace them, placements are forgotten beyond this age and number.
constexpr Duration ledger_memory = 1min;
constexpr std::size_t ledger_size = 4096;

/// The substreams that two graphs have in common: as an interest of the first, and with each
/// one's number in the second.
struct Overlap {
  Overlap(const Graph& graph, const Graph& unit) {
    for (std::uint32_t number = 0; number < unit.substreams.size(); ++number) {
      const std::uint64_t id = unit.substreams[number].substream;
      const auto found = std::ranges::lower_bound(graph.substreams, id, {}, &Substream::substream);
      if (found == graph.substreams.end() || found->substream != id) continue;
      const auto theirs = static_cast<std::uint32_t>(found - graph.substreams.begin());
      interest.append(theirs);
      numbers[theirs] = number;
    }
  }

  Interest interest;
  std::map<std::uint32_t, std::uint32_t> numbers;
};

}  // namespace

void Ledger::restart(Graph reported) {
  reported_ = std::move(reported);
  placed_.clear();
}

Graph Ledger::surroundings(const Graph& unit, const Atlas& atlas, const Parts& parts) const {
  std::vector<double> loads(parts.size());
  std::vector reads(parts.size(), std::vector<bool>(unit.substreams.size()));
  const auto count = [&](const Graph& graph) {
    const Overlap overlap(graph, unit);
    for (const Vertex& vertex : graph.vertices) {
      const Part part = parts.part_of(vertex.home);
      if (part == no_part || (!vertex.maker && vertex.unit == unit.vertices.front().unit)) continue;
      loads[part] += vertex.load;
      vertex.interest.for_each_common(overlap.interest, [&](std::uint32_t substream) {
        reads[part][overlap.numbers.at(substream)] = true;
      });
    }
  };
  count(reported_);
  for (const Placed& placed : placed_) count(placed.unit);

  Graph graph = unit;
  for (Part part = 0; part < parts.size(); ++part) {
    Vertex& others = graph.vertices.emplace_back(Vertex{
        .home = atlas[parts.processors(part).front()].id, .load = loads[part], .pinned = true});
    for (std::uint32_t substream = 0; substream < unit.substreams.size(); ++substream)
      if (reads[part][substream]) others.interest.append(substream);
  }
  return graph;
}

void Ledger::handle_place(Office& office, Note place, Instant now) {
  const Atlas& atlas = office.atlas();
  const Sites members = place.depth == 0 ? atlas.all() : atlas.find(place.sites);
  Office::Division& division = office.divide(place.depth, members);
  if (division.parts.size() == 0) return;
  Vertex& unit = place.graph.vertices.front();
  std::erase_if(placed_, [&](const Placed& placed) {
    return placed.when + ledger_memory <= now || placed.unit.vertices.front().unit == unit.unit;
  });

  Graph graph = surroundings(place.graph, atlas, division.parts);
  if (place.depth == 0) place.utilisation = sane(load_of(graph) / atlas.capacity(members));
  const Part part = partition(graph, division.parts, place.utilisation).front();
  const Sites& chosen = division.branches.children[division.parts.child(part)];
  const BrokerId next = atlas[coordinator_of(atlas, chosen)].id;
  unit.evicted = graph.vertices.front().evicted;

  if (placed_.size() == ledger_size) placed_.pop_front();
  placed_.push_back({now, place.graph});
  placed_.back().unit.vertices.front().home = next;

  if (division.branches.bottom) {
    office.send(unit.home,
                {.kind = Note::Kind::placed, .verdicts = {{unit.unit, next, unit.evicted}}});
  } else if (place.depth < greatest_depth) {
    ++place.depth;
    place.sites = atlas.ids(chosen);
    office.send(next, std::move(place));
  }
}

}  // namespace plait::query_layer::placement
