// Carries fetches to the holders of logs, this broker among them, and pages back. A page takes
// turns with the traffic that has no budget, so a replay makes no live message late. Either may be
// lost, so a fetch is repeated until it is answered or withdrawn.
#pragma once

#include "broker/history/ticket.hpp"
#include "broker/store/log_entry.hpp"
#include "protocol/random.hpp"
#include "qos/forwarder.hpp"

namespace plait::broker::history {

class Courier {
 public:
  struct Page {
    wire::PageT head;
    std::vector<store::LogEntry> entries;
    /// A size for the next page, from how long this one took.
    std::uint32_t next_size;
  };
  using Receiver = std::function<void(Page& page, Instant now)>;

  /// A fetch that has arrived, with the path for its answer.
  struct Order {
    wire::FetchT fetch;
    std::vector<BrokerId> way_back;
  };

  Courier(overlay::Overlay& overlay, routing::Router& router, qos::Forwarder& forwarder,
          protocol::Random& random)
      : overlay_(overlay), router_(router), forwarder_(forwarder), random_(random) {}

  /// A `max_bytes` of 0 is a cautious first size.
  Ticket fetch(BrokerId holder, wire::FetchT fetch, Receiver receiver, Instant now);
  void withdraw(Ticket ticket) { awaited_.erase(ticket); }

  std::vector<Order> take_orders() { return std::exchange(orders_, {}); }
  void answer(const Order& order, wire::PageT page, ByteView frames, Instant now);

  /// Each throws WireError.
  void handle_fetch(const wire::RoutedT& routed);
  void handle_page(wire::PageT& page, ByteView frames, Instant now);

  /// Hands the pages that have arrived to their receivers, and repeats fetches.
  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const;

 private:
  struct Awaited {
    BrokerId holder;
    wire::FetchT fetch;
    Receiver receiver;
    Instant asked;
    Duration patience = 1500ms;
    Instant repeat_at{};
    routing::Path path{};
    Duration round_trip{};
  };

  void send(Awaited& awaited, Instant now);

  overlay::Overlay& overlay_;
  routing::Router& router_;
  qos::Forwarder& forwarder_;
  protocol::Random& random_;
  std::map<Ticket, Awaited> awaited_;
  std::uint64_t routes_ = 0;
  std::vector<Order> orders_;
  std::vector<Page> arrived_;
};

}  // namespace plait::broker::history
