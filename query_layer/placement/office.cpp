#include "query_layer/placement/office.hpp"

#include <numeric>

namespace plait::query_layer::placement {

void Office::set_map(Map map) {
  divisions_.clear();
  atlas_ = Atlas(std::move(map));
  std::erase_if(letters_, [&](const Letter& letter) { return !atlas_.find(letter.to); });
}

Office::Division& Office::divide(std::uint8_t depth, const Sites& members) {
  const auto known = divisions_.find(depth);
  if (known != divisions_.end() && known->second.members == members) return known->second;
  divisions_.erase(depth);
  Branches branches = split(atlas_, members);
  Parts parts(atlas_, branches.children);
  return divisions_.emplace(depth, Division{members, std::move(branches), std::move(parts)})
      .first->second;
}

void Office::send(BrokerId to, Note note) {
  if (to == self_) return own_.push_back(std::move(note));
  if (!atlas_.find(to)) return;
  Bytes content = encode(note);
  if (content.size() > longest_letter) ++counters.shortened;
  while (content.size() > longest_letter) {
    if (note.graph.vertices.size() <= 1) return;
    std::vector<std::uint32_t> kept(note.graph.vertices.size() / 2);
    std::iota(kept.begin(), kept.end(), 0);
    note.graph = subgraph(note.graph, kept);
    content = encode(note);
  }
  letters_.push_back({to, std::move(content)});
}

std::optional<Note> Office::take_own() {
  if (own_.empty()) return std::nullopt;
  Note note = std::move(own_.front());
  own_.pop_front();
  return note;
}

}  // namespace plait::query_layer::placement
