// The sending end of session migration. docs/wire-format.md has the client's steps, and
// docs/architecture.md the brokers'.
//
// Once a client has subscribed at its next broker, it is cut off here: its session is parked, and
// its messages go into a cache of recent ones, which relieves this broker at once, however far
// behind it is. The cache crosses to the next broker until every origin has answered that it sends
// there itself. The session stays parked a little longer, so a client whose next broker fails can
// resume it and be given the cache.
#pragma once

#include "broker/gateways/native/sessions.hpp"
#include "broker/offload/load.hpp"
#include "broker/offload/moves.hpp"
#include "qos/control/barriers.hpp"

namespace plait::broker::offload {

class OutgoingMigrations {
 public:
  OutgoingMigrations(const config::NodeOptions& options, overlay::Overlay& overlay, Load& load,
                     native::Sessions& sessions, SessionManager& manager, LiveDelivery& live,
                     Intake& intake, qos::Outbound& outbound, qos::ControlStream& stream,
                     qos::Barriers& barriers, protocol::Random& random, qos::Counters& counters)
      : options_(options),
        overlay_(overlay),
        load_(load),
        sessions_(sessions),
        manager_(manager),
        live_(live),
        intake_(intake),
        outbound_(outbound),
        stream_(stream),
        barriers_(barriers),
        random_(random),
        counters_(counters) {}

  void invite(const Session& session, const wire::LinkStateT& target, BrokerId home,
              const MovePtr& move, Instant now);
  /// These ignore a ticket that is not, or no longer, the sender's.
  void handle(const Session& session, const wire::TransferT& transfer, Instant now);
  void handle(const Instance& from, const control::ExpectedT& expected);
  void handle(const Instance& from, const control::SettledT& settled);

  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const { return migrations_.empty() ? never : review_at_; }

  [[nodiscard]] std::size_t size() const { return migrations_.size(); }
  [[nodiscard]] bool has(PublisherId client) const { return clients_.contains(client); }
  /// Some clients have left too recently for the load to show it.
  [[nodiscard]] bool in_progress(Instant now) const;
  /// The client has lately failed to move there.
  [[nodiscard]] bool shuns(PublisherId client, BrokerId target, Instant now) const;

 private:
  enum class Stage : std::uint8_t { invited, leaving, cut, bridged, settled };

  struct Migration {
    PublisherId client;
    ConnectionId connection;
    Instance target;
    MovePtr move;
    Instant since;
    Stage stage = Stage::invited;
    /// While the client is leaving: what it has published and other brokers have yet to take.
    qos::Outbound::Fence fence{};
    /// The client's producer epoch. The next broker goes on with it, so that subscribers still hear
    /// of a hole before it.
    Publishers::Epoch epoch{};
    /// The end of its outbox when it began to leave. The cut waits until that has been written, as
    /// a parked session no longer slows its publishers.
    std::uint64_t backlog = 0;
    std::uint64_t summary_version = 0;
    std::uint64_t barrier = 0;
    std::vector<Instance> asked{};
    /// In the cache: its first message, and one past the last that has to cross.
    std::uint64_t first = 0;
    std::optional<std::uint64_t> last{};
    std::vector<Instance> unconfirmed{};
    /// The gaps up to this serial have crossed.
    std::uint64_t told = 0;
    /// The cache has dropped some of its messages.
    bool holed = false;
  };

  /// By their tickets.
  using Table = std::map<std::uint64_t, Migration>;

  struct Bridge {
    std::shared_ptr<RecentMessages> recent = std::make_shared<RecentMessages>();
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

  /// Returns whether the migration is over.
  bool review(std::uint64_t ticket, Migration& migration, Instant now);
  bool review_parked(std::uint64_t ticket, Migration& migration, Session& session, Instant now);
  void cut(std::uint64_t ticket, Migration& migration, Session& session, Instant now);

  void send_gaps(std::uint64_t ticket, Migration& migration, Outbox& outbox, Instant now);
  void ask_for_barrier(Migration& migration) const;
  [[nodiscard]] bool has_passed_barrier(Migration& migration) const;
  void fail(const Migration& migration, std::string_view hindrance, Instant now);
  Table::iterator forget(Table::iterator migration);
  void serve(const Instance& target, Bridge& bridge, Instant now);
  void trim(Bridge& bridge) const;

  const config::NodeOptions& options_;
  overlay::Overlay& overlay_;
  Load& load_;
  native::Sessions& sessions_;
  SessionManager& manager_;
  LiveDelivery& live_;
  Intake& intake_;
  qos::Outbound& outbound_;
  qos::ControlStream& stream_;
  qos::Barriers& barriers_;
  protocol::Random& random_;
  qos::Counters& counters_;
  Table migrations_;
  std::set<PublisherId> clients_;
  std::map<Instance, Bridge> bridges_;
  std::map<std::pair<PublisherId, BrokerId>, protocol::Damper> shunned_;
  Instant review_at_;
  Instant sweep_at_;
};

}  // namespace plait::broker::offload
