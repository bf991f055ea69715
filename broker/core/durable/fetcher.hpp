// Carries fetches to the holders of logs, this broker among them, and pages back. A page takes
// turns with the traffic that has no budget, so a replay makes no live message late. Either may be
// lost, so a fetch is repeated until it is answered or withdrawn.
#pragma once

#include "protocol/base/random.hpp"
#include "protocol/wire/log_entry.hpp"
#include "qos/control/request.hpp"
#include "qos/links/forwarder.hpp"

namespace plait::broker::durable {

class Fetcher {
 public:
  struct Page {
    wire::PageT head;
    std::vector<protocol::LogEntry> entries;
    /// A size for the next page, from how long this one took.
    std::uint32_t next_size;
  };
  using Receiver = std::function<void(Page& page, Instant now)>;

  /// A fetch that has arrived, with the path for its answer.
  struct Order {
    wire::FetchT fetch;
    std::vector<BrokerId> way_back;
  };

  Fetcher(overlay::Overlay& overlay, routing::Router& router, qos::Forwarder& forwarder,
          protocol::Random& random)
      : overlay_(overlay), router_(router), forwarder_(forwarder), random_(random) {}

  /// A `max_bytes` of 0 is a cautious first size.
  qos::RequestId fetch(BrokerId holder, wire::FetchT fetch, Receiver receiver, Instant now);
  void withdraw(qos::RequestId request_id) { awaited_.erase(request_id); }

  [[nodiscard]] bool has_orders() const { return !orders_.empty(); }
  std::vector<Order> take_orders() { return std::exchange(orders_, {}); }
  void answer(const Order& order, wire::PageT page, ByteView frames, Instant now);

  /// Each throws WireError.
  void handle_fetch(const wire::RoutedT& routed);
  void handle_page(protocol::Frame& frame, Instant now);

  /// Hands the pages that have arrived to their receivers, and repeats fetches.
  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const;

 private:
  struct Awaited {
    BrokerId holder;
    wire::FetchT fetch;
    Receiver receiver;
    Instant asked;
    qos::Request request{{4, {1500ms, 30s}}, never};
    routing::Path path{};
    Duration latency{};
  };

  /// Returns the latency to the holder.
  Duration send(Awaited& awaited, Instant now);

  void take_page(wire::PageT& page, ByteView frames, Instant now);

  overlay::Overlay& overlay_;
  routing::Router& router_;
  qos::Forwarder& forwarder_;
  protocol::Random& random_;
  std::map<qos::RequestId, Awaited> awaited_;
  std::uint64_t routes_ = 0;
  std::vector<Order> orders_;
  std::vector<Page> arrived_;
};

}  // namespace plait::broker::durable
