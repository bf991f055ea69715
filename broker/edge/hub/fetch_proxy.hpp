// Fetches pages of the core's logs for an edge, which keeps its subscribers' cursors itself. The
// hub asks in its own name, and takes out of each page what the edge may not read or has published.
#pragma once

#include "broker/core/durable/fetcher.hpp"
#include "broker/core/durable/log_directory.hpp"
#include "broker/core/sessions/session.hpp"
#include "broker/edge/hub/edge_link.hpp"
#include "routing/interest/own_summary.hpp"

namespace plait::broker::edge {

class FetchProxy {
 public:
  FetchProxy(EdgeLink& link, const Session& session, overlay::Overlay& core,
             const routing::OwnSummary& summary, durable::LogDirectory& logs,
             durable::Fetcher& fetcher)
      : link_(link),
        session_(session),
        core_(core),
        summary_(summary),
        logs_(logs),
        fetcher_(fetcher) {}
  FetchProxy(const FetchProxy&) = delete;
  FetchProxy& operator=(const FetchProxy&) = delete;
  ~FetchProxy() { clear(); }

  /// Throws WireError.
  void handle(const wire::FetchT& fetch);
  /// The edge asks again for whatever it still wants.
  void clear();
  /// Call it after the hub's summary has been announced, so that it covers what the edge asks for.
  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const;

 private:
  struct Running {
    qos::RequestId request_id;
    Instant until;
  };

  [[nodiscard]] bool allows(const wire::FetchT& fetch);
  void answer(std::uint64_t request_id, wire::PageT head,
              std::span<const protocol::LogEntry> entries, bool history);

  EdgeLink& link_;
  const Session& session_;
  overlay::Overlay& core_;
  const routing::OwnSummary& summary_;
  durable::LogDirectory& logs_;
  durable::Fetcher& fetcher_;
  boost::container::deque<wire::FetchT> waiting_;
  /// By the edge's request ids.
  std::map<std::uint64_t, Running> running_;
};

}  // namespace plait::broker::edge
