// Hands clients to other brokers. docs/wire-format.md has the conversation.
//
// Once a client has subscribed at its next broker, it is cut off here: its session is parked, and
// its messages go into a cache of recent ones, which relieves this broker at once, however far
// behind it is. The cache crosses to the next broker until every origin has answered that it sends
// there itself. The session stays parked a little longer, so a client whose next broker fails can
// resume it and be given the cache.
#pragma once

#include "broker/offload/shared.hpp"

namespace plait::broker::offload {

class Departures {
 public:
  explicit Departures(Shared& shared) : shared_(shared), layers_(shared.layers) {}

  void invite(const Session& session, const wire::LinkStateT& standby, BrokerId home,
              const MovePtr& move, Instant now);
  /// Both ignore a ticket that is not, or no longer, the sender's.
  void handle(const Session& session, const wire::TransferT& transfer, Instant now);
  void handle(const Holder& from, const letters::ContentUnion& letter);

  /// Call after messages are handed out, and before letters are sent.
  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const { return departures_.empty() ? never : review_at_; }

  [[nodiscard]] std::size_t size() const { return departures_.size(); }
  [[nodiscard]] bool has(PublisherId client) const { return clients_.contains(client); }
  /// Some have left too lately for the relief to show.
  [[nodiscard]] bool in_progress(Instant now) const;
  /// The client has lately failed to move there.
  [[nodiscard]] bool shuns(PublisherId client, BrokerId standby, Instant now) const;

 private:
  enum class Stage : std::uint8_t { invited, leaving, cut, bridged, settled };

  struct Departure {
    PublisherId client;
    ConnectionId connection;
    Holder standby;
    MovePtr move;
    Instant since;
    Stage stage = Stage::invited;
    /// While it is leaving: what it has published and other brokers have yet to take.
    qos::Outbound::Fence fence{};
    /// The last serial that waited for it then. Once parked, it no longer slows its publishers.
    std::uint64_t backlog = 0;
    std::uint64_t summary_version = 0;
    std::uint64_t flush = 0;
    std::vector<Holder> asked{};
    /// In the cache: its first message, and one past the last that has to cross.
    std::uint64_t first = 0;
    std::optional<std::uint64_t> last{};
    std::vector<Holder> doubts{};
    /// The gaps up to this serial have crossed.
    std::uint64_t told = 0;
    /// The cache has dropped some of its messages.
    bool holed = false;
  };

  struct Shunning {
    Instant until;
    Duration length{};
  };

  /// By their tickets.
  using Table = std::map<std::uint64_t, Departure>;

  struct Bridge {
    std::shared_ptr<Recent> recent = std::make_shared<Recent>();
    std::uint64_t sent = 0;
    /// One past the last message that the cache dropped before it had crossed.
    std::uint64_t uncrossed = 0;
    /// Some client waits for what the cache gains.
    bool open = false;
    /// The first message that some client may yet need.
    std::uint64_t needed = 0;
    std::set<const Session*> returned{};
    std::uint64_t replay_from = UINT64_MAX;
  };

  /// Returns whether it is over.
  bool review(std::uint64_t ticket, Departure& departure, Instant now);
  bool review_parked(std::uint64_t ticket, Departure& departure, Session& session, Instant now);
  void cut(std::uint64_t ticket, Departure& departure, Session& session, Instant now);

  void send_gaps(std::uint64_t ticket, Departure& departure, Outbox& outbox, Instant now);
  void ask_for_flush(Departure& departure) const;
  [[nodiscard]] bool is_flushed(Departure& departure) const;
  void fail(const Departure& departure, std::string_view hindrance, Instant now);
  Table::iterator forget(Table::iterator departure);
  void serve(const Holder& standby, Bridge& bridge, Instant now);
  void trim(Bridge& bridge) const;

  Shared& shared_;
  Layers& layers_;
  Table departures_;
  std::set<PublisherId> clients_;
  std::map<Holder, Bridge> bridges_;
  std::map<std::pair<PublisherId, BrokerId>, Shunning> shunned_;
  Instant review_at_;
  Instant sweep_at_;
};

}  // namespace plait::broker::offload
