// Moves the backlogs of other brokers to the store and back, a page at a time.
#pragma once

#include "broker/store/page_store.hpp"
#include "qos/lanes/outbound.hpp"

namespace plait::broker {

class SiteSpill {
 public:
  SiteSpill(const overlay::Self& self, qos::Outbound& outbound, store::PageStore& pages,
            qos::Counters& counters)
      : self_(self), outbound_(outbound), pages_(pages), counters_(counters) {}

  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const;

 private:
  bool page_out(std::span<qos::LaneSender* const> senders);
  void give_back(BrokerId destination, qos::LaneSender& sender, const qos::Page& page,
                 const Bytes& content, Instant now);

  const overlay::Self& self_;
  qos::Outbound& outbound_;
  store::PageStore& pages_;
  qos::Counters& counters_;
  std::set<BrokerId> watched_;
};

}  // namespace plait::broker
