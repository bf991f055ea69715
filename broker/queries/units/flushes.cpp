#include "broker/queries/units/flushes.hpp"

namespace plait::broker::queries {

std::uint64_t Flushes::ask(const Holder& witness, std::uint64_t summary_version) {
  versions_[witness] = std::max(versions_[witness], summary_version);
  wanted_.insert(witness);
  return ticket_;
}

bool Flushes::answered(const Holder& origin, const Holder& witness, std::uint64_t ticket) const {
  const auto found = answers_.find({origin, witness});
  return found != answers_.end() && found->second >= ticket;
}

bool Flushes::knows(const letters::FlushT& flush) const {
  const auto& summaries = services_.summaries.remote().all();
  const auto held = summaries.find(flush.witness.broker());
  return flush.witness == liveness_.self() ||
         (held != summaries.end() && held->second.incarnation == flush.witness.run() &&
          held->second.version >= flush.summary_version);
}

void Flushes::advance() {
  for (const Holder& witness : wanted_) {
    for (const Holder& run : liveness_.runs()) {
      post_.send(run, letters::FlushT{.ticket = ticket_,
                                      .witness = witness,
                                      .summary_version = versions_.at(witness)});
    }
  }
  if (!std::exchange(wanted_, {}).empty()) ++ticket_;

  for (auto at = orders_.begin(); at != orders_.end();) {
    const auto& [asker, witness] = at->first;
    auto& [flush, fence] = at->second;
    if (!fence && knows(flush)) services_.outbound.extend(fence.emplace(), asker.broker());
    const bool done = fence && services_.outbound.passed(*fence);
    if (done) post_.send(asker, letters::FlushedT{.ticket = flush.ticket, .witness = witness});
    at = done ? orders_.erase(at) : std::next(at);
  }
}

void Flushes::sweep() {
  const auto obsolete = [&](const auto& entry) {
    return liveness_.ended(entry.first.first) || liveness_.ended(entry.first.second);
  };
  std::erase_if(answers_, obsolete);
  std::erase_if(orders_, obsolete);
  std::erase_if(versions_, [&](const auto& entry) {
    return liveness_.ended(entry.first) && !wanted_.contains(entry.first);
  });
}

}  // namespace plait::broker::queries
