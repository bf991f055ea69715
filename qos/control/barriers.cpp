#include "qos/control/barriers.hpp"

namespace plait::qos {

std::uint64_t Barriers::ask(const Instance& witness, std::uint64_t summary_version) {
  versions_[witness] = std::max(versions_[witness], summary_version);
  wanted_.insert(witness);
  return request_id_;
}

bool Barriers::answered(const Instance& origin, const Instance& witness,
                        std::uint64_t request_id) const {
  const auto found = answers_.find({origin, witness});
  return found != answers_.end() && found->second >= request_id;
}

bool Barriers::knows(const control::BarrierT& barrier) const {
  const auto& summaries = summaries_.remote().all();
  const auto held = summaries.find(barrier.witness.broker());
  return barrier.witness == membership_.self() ||
         (held != summaries.end() && held->second.incarnation == barrier.witness.incarnation() &&
          held->second.version >= barrier.summary_version);
}

void Barriers::advance() {
  for (const Instance& witness : wanted_) {
    for (const Instance& origin : origins()) {
      stream_.send(origin, control::BarrierT{.request_id = request_id_,
                                             .witness = witness,
                                             .summary_version = versions_.at(witness)});
    }
  }
  if (!std::exchange(wanted_, {}).empty()) ++request_id_;

  for (auto at = pending_.begin(); at != pending_.end();) {
    const auto& [asker, witness] = at->first;
    auto& [barrier, fence, next] = at->second;
    if (!fence && knows(barrier)) outbound_.extend(fence.emplace(), asker.broker());
    const bool done = fence && outbound_.passed(*fence);
    if (done)
      stream_.send(asker,
                   control::BarrierPassedT{.request_id = barrier.request_id, .witness = witness});
    if (done && next) {
      at->second = {.barrier = *next};
    } else {
      at = done ? pending_.erase(at) : std::next(at);
    }
  }
}

void Barriers::sweep() {
  const auto obsolete = [&](const auto& entry) {
    return membership_.ended(entry.first.first) || membership_.ended(entry.first.second);
  };
  std::erase_if(answers_, obsolete);
  std::erase_if(pending_, obsolete);
  std::erase_if(versions_, [&](const auto& entry) {
    return membership_.ended(entry.first) && !wanted_.contains(entry.first);
  });
}

}  // namespace plait::qos
