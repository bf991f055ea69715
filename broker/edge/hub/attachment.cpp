// The life of an Attachment. attachment_frames.cpp has what it does with the edge's frames.
#include "broker/edge/hub/attachment.hpp"

#include "broker/edge/hub/budget_share.hpp"
#include "protocol/wire/packing.hpp"

namespace plait::broker::edge {
namespace {

/// An edge's groups get no more from this long after it was last linked.
constexpr Duration member_grace = 3s;
constexpr Duration save_poll = 10ms;
/// Of the frames that go ahead of messages, and so wait in no queue with a limit of its own.
constexpr std::size_t max_unread = 32 * MiB;

}  // namespace

Attachment::Attachment(const std::string& name, RightsPtr rights, Hub& hub, Shared& shared,
                       std::function<void()> stir, Now now)
    : hub_(hub),
      shared_(shared),
      link_(name, shared.settings, hub.overlay, hub.random, hub.memory, hub.counters,
            std::move(stir), now),
      session_{.listener = this,
               .publisher = PublisherId{hub.random.next()},
               .rights = std::move(rights),
               .name = "edge " + name,
               .outbox = hub.manager.make_outbox()},
      interests_(link_, session_, hub.manager, hub.subscriptions, hub.summaries.own(), hub.table,
                 shared.marked),
      view_(shared.views, link_, session_),
      downstream_(link_, shared.settings, hub.overlay.self().id, session_, hub.subscriptions,
                  hub.table, hub.memory, hub.counters,
                  {hub.overlay.link_state(), hub.summaries.remote(), hub.barriers},
                  hub.random.next()),
      losses_(hub.overlay.self().id, link_, session_, view_, hub.live, hub.summaries.remote(),
              hub.outbound, hub.ready),
      upstream_(
          link_, shared.settings, session_, downstream_, view_, losses_,
          {hub.intake, hub.table, hub.retained, hub.outbound, hub.overlay.link_state(), hub.saves},
          hub.memory, hub.counters),
      holds_(link_, session_, downstream_, interests_, hub.overlay.self().id, hub.holds,
             hub.remote_holds, hub.options.qos.stuck_after),
      fetches_(link_, session_, hub.overlay, hub.summaries.own(), hub.logs, hub.fetcher),
      members_(link_, session_, hub.manager.members(), hub.stream),
      id_(hub.random.next()),
      away_since_(now.steady) {
  session_.relay = &downstream_;
  update_presence(now.steady);
}

Attachment::~Attachment() {
  hand_back(downstream_.stand_by());
  interests_.clear();
  hub_.manager.end(session_, {}, false);
}

void Attachment::follow_link(Instant now) {
  while (link_.overlay.pop_event()) {
  }
  const overlay::Link* link = link_.link();
  const ConnectionId connection = link != nullptr ? link->connection : ConnectionId::none;
  if (std::exchange(connection_, connection) == connection) return;
  greeted_ = briefed_ = informed_ = false;
  deferred_.clear();
  refusals_ = {};
  refusals_stale_ = true;
  mirrored_.reset();
  view_.handle_link(now);
  upstream_.await_notices({}, {});
  fetches_.clear();
  members_.clear();
  away_since_ = link != nullptr ? never : now;
  // Its larger frames come in fragments.
  if (link != nullptr) hub_.overlay.connections().find(connection)->reader.set_limit(1 * MiB);
  update_presence(now);
}

void Attachment::handle_closed(const overlay::Closed& closed, Instant now) {
  link_.forwarder.handle_closed(closed.connection);
  link_.overlay.handle_closed(closed, now);
  follow_link(now);
}

void Attachment::greet(const overlay::Link& link, const wire::GreetingT& greeting, Instant now) {
  if (std::exchange(greeted_, true)) {
    greeting_.left = greeting.left;
    greeting_.continuity = greeting.continuity;
    sighting_ = greeting.sighting;
    if (greeting.left)
      shared_.storeless.handle_left(link_.name, incarnation_, told_of_crash_.has_value(), now);
    return;
  }
  if (const Incarnation last = std::exchange(incarnation_, link.incarnation);
      last != incarnation_) {
    const bool same_store = greeting.store == greeting_.store;
    const bool continued =
        same_store && greeting.continuity != 0 && greeting.continuity == greeting_.continuity;
    const StorelessEdges::Known* known = shared_.storeless.find(link_.name);
    told_of_crash_.reset();
    crash_saved_at_.reset();
    untraced_ = last == Incarnation::none && greeting.unserved && !hub_.storage.present() &&
                greeting.store == fmt::underlying(incarnation_);
    if (greeting.crashed || (last != Incarnation::none && !continued && !greeting_.left)) {
      told_of_crash_ = losses_.handle_crash(view_.scopes(), now);
    } else if (known != nullptr && known->edge.incarnation != incarnation_) {
      if (known->left < protocol::micros_before(now, greeting.vouches_us)) {
        told_of_crash_ = losses_.handle_crash(known->edge.scopes, now);
      } else if (known->after_crash) {
        told_of_crash_ = losses_.with_owned(known->edge.scopes);
      }
    }
    if (!same_store) {
      hand_back(downstream_.stand_by());
      upstream_.begin_term(false);
    }
    downstream_.handle_restart(incarnation_, greeting.store, now);
    interests_.handle_restart();
    upstream_.handle_restart();
  }
  greeting_ = greeting;
  greeting_.left = false;
  link_.send(wire::GreetingT{.serving = serving(),
                             .store = id_,
                             .storeless = !hub_.storage.present(),
                             .sighting = sighting_,
                             .incarnation = hub_.overlay.self().incarnation});
  if (sighting_.incarnation() != incarnation_) sighting_ = greeting.sighting;
}

void Attachment::tell_of_crash(Instant now) {
  brief_at_ = never;
  if (!greeted_ || briefed_) return;
  const wire::LinkStateT* own = hub_.overlay.link_state().find(hub_.overlay.self().id);
  // This hub's last incarnation may have been the only one to know the edge's.
  if (std::exchange(untraced_, false) && own != nullptr && own->generation > 0)
    told_of_crash_ = losses_.handle_crash({}, now);
  // The edge will not tell of it again, so the gaps of stored sessions have to be on disk.
  if (told_of_crash_ && !crash_saved_at_) crash_saved_at_ = hub_.saves.require();
  briefed_ = !crash_saved_at_ || hub_.saves.reached(*crash_saved_at_) || hub_.saves.failing();
  if (!briefed_) brief_at_ = now + save_poll;
  if (briefed_ && told_of_crash_) link_.send(wire::CrashT{.told = *told_of_crash_});
  if (briefed_) remember();
}

/// Until a crash has been told of, the record of the last incarnation is all that shows it.
void Attachment::remember() {
  has_store()
      ? shared_.storeless.forget(link_.name)
      : shared_.storeless.note(link_.name, {.incarnation = incarnation_, .scopes = view_.scopes()});
}

void Attachment::advertise(const wire::AdvertisementT& advertisement, Instant now) {
  const std::vector<std::string> before = view_.scopes();
  view_.handle(advertisement);
  losses_.handle_advertisement(before, now);
  // The hub's store may have to be written.
  if (!has_store() && view_.scopes() != before) link_.spend(1ms);
  if (briefed_) remember();
  within_limits([&] { interests_.set_advertised(view_.scopes()); });
}

void Attachment::follow_store() {
  qos::Outbound* outbound = downstream_.outbound();
  if (const std::int64_t time = outbound != nullptr ? outbound->take_saved_time(link_.id) : 0;
      time > sighting_.time_ns())
    sighting_ = {greeting_.store, incarnation_, time};
}

void Attachment::serve(const wire::ServeT& serve, Instant now) {
  const bool serves = serve.term != Incarnation::none;
  link_.spend(1ms);
  if (!serves || !serving() || serve.term != link_.overlay.self().incarnation) {
    if (serves) link_.overlay.begin_term(serve.term);
    hand_back(serves ? downstream_.serve() : downstream_.stand_by());
    upstream_.begin_term(serves);
    fetches_.clear();
    members_.clear();
  }
  mirrored_.reset();
  informed_ = false;
  if (serves) {
    send_mirror(serve.mirror);
    upstream_.arrears()->handle_link();
    losses_.handle_takeover(serve, hub_.overlay.link_state(), now);
    if (serve.last_hub != BrokerId::none) {
      upstream_.arrears()->handle_takeover();
      last_hub_ = serve.last_hub;
    }
    follow_last_hub();
  } else {
    downstream_.ask_for_marks();
  }
  update_presence(now);
}

void Attachment::follow_last_hub() {
  if (!serving() || hub_.overlay.link_state().find(last_hub_) != nullptr)
    last_hub_ = BrokerId::none;
  interests_.set_apart(last_hub_ != BrokerId::none);
}

void Attachment::send_mirror(std::optional<std::uint64_t> held) {
  const wire::MirrorT mirror = shared_.mirror.whole(*session_.rights);
  link_.spend(2us * static_cast<int>(mirror.entries.size()));
  mirrored_ = mirror.digest;
  if (mirror.digest != held) link_.send(mirror);
}

void Attachment::handle_mirror_change() {
  if (!mirrored_) return;
  const wire::MirrorT changes = shared_.mirror.changes(*session_.rights, *mirrored_);
  mirrored_ = changes.digest;
  if (!changes.entries.empty()) link_.send(changes);
}

void Attachment::follow_latency() {
  const overlay::Link* link = link_.link();
  if (link == nullptr || !link->prober().round_trip().known()) return;
  const Duration hop = link->prober().round_trip().estimate() / 2;
  if (std::chrono::abs(hop - link_.hop) < budget_step + (link_.hop / 4)) return;
  link_.hop = in_budget_steps(hop);
  handle_table_change({}, true);
}

void Attachment::handle_table_change(std::span<const std::string> moved, bool policies) {
  if (policies) interests_.request_budgets();
  downstream_.handle_table_change(moved);
}

void Attachment::handle_shutdown() {
  // The edge keeps what has not been acknowledged, for its next hub.
  upstream_.stop_taking();
  downstream_.handle_shutdown();
  link_.stir();
}

void Attachment::handle_rights(RightsPtr rights, Instant now) {
  if (rights->digest() == session_.rights->digest()) return;
  hub_.manager.set_rights(session_, std::move(rights), now);
  within_limits([&] { interests_.handle_rights(); });
  view_.handle_rights();
  if (mirrored_) send_mirror(mirrored_);
  // Its cursors have passed over what it may read now, or were refused it.
  downstream_.tell({{}, protocol::hubs_name, wire::GapCause::origin_overflow, 0, true}, now);
}

void Attachment::tell_refusals() {
  if (!std::exchange(refusals_stale_, false) && refusals_.failure == failure()) return;
  wire::RefusalsT refusals{
      .denied = view_.denied(), .unreadable = interests_.unreadable(), .failure = failure()};
  if (protocol::pack(refusals) != protocol::pack(refusals_)) link_.send(refusals);
  refusals_ = std::move(refusals);
}

void Attachment::within_limits(const std::function<void()>& work) {
  refusals_stale_ = true;
  try {
    work();
  } catch (const protocol::InputError& error) {
    refused_ = true;
    hub_.overlay.effects().log(overlay::Severity::warning, "edge {} is refused: {}", link_.name,
                               error.what());
    hub_.overlay.connections().close(connection_, wire::CloseCause::limit, error.what());
  }
}

void Attachment::dismiss(const std::string& reason, bool for_good, Instant now) {
  hub_.overlay.connections().close(connection_, wire::CloseCause::other, reason);
  if (!for_good) return;
  if (!greeting_.left) losses_.handle_crash(view_.scopes(), now);
  shared_.storeless.forget(link_.name);
}

bool Attachment::over() {
  if (!link_.overlay.links().all().empty() || link_.overlay.handshaking()) return false;
  return refused_ || incarnation_ == Incarnation::none || (greeting_.left && !has_store());
}

void Attachment::hand_back(const std::vector<qos::Parcel>& claimed) {
  for (const qos::Parcel& parcel : claimed)
    hub_.intake.hand_back({.batch = parcel.batch, .born = parcel.born, .claims = parcel.claims});
}

/// Publishers wait for an edge that is linked and served, or was so lately. They never wait for a
/// hub that stands by, though that keeps everything too.
void Attachment::update_presence(Instant now) {
  const bool linked = away_since_ == never;
  const Presence presence = linked && serving() ? Presence::connected : Presence::interrupted;
  if (presence != session_.presence) hub_.manager.set_presence(session_, presence);
  session_.outbox.set_away(!serving() ||
                           (!linked && now >= away_since_ + hub_.options.qos.stuck_after));
  if (linked) handed_back_ = false;
  if (!linked && now >= away_since_ + member_grace && !std::exchange(handed_back_, true))
    hand_back(downstream_.handle_away());
}

void Attachment::pace_reading(Instant now) {
  overlay::Connections& connections = hub_.overlay.connections();
  overlay::Connection* connection = connections.find(connection_);
  if (connection == nullptr) return;
  if (!connection->reading) connection->last_heard = now;
  connections.set_reading(connection_, deferred_.empty() && now >= link_.readable_at());
  if (connection->output.size() > max_unread) {
    connections.close(connection_, wire::CloseCause::slow_consumer,
                      fmt::format("it has left {} MiB of answers unread", max_unread / MiB));
  }
}

void Attachment::receive(Now now) {
  link_.set_time(now.steady);
  take_deferred(now);
  losses_.advance(now.steady);
  upstream_.advance(now);
}

void Attachment::send(Now now) {
  const Instant at = now.steady;
  link_.set_time(at);
  pace_reading(at);
  link_.overlay.advance(at);
  follow_link(at);
  update_presence(at);
  link_.router.advance(at);
  follow_latency();
  follow_store();
  if (greeted_) tell_refusals();
  if (hub_.ready()) tell_of_crash(at);
  if (may_send_view()) view_.advance(at);
  // What the edge keeps back by this view has been published here, for all that others can tell.
  if (view_.told() && !view_.scopes().empty()) hub_.intake.note_publish();
  follow_last_hub();
  interests_.review(hub_.overlay.link_state(), at);
  if (greeted_ && interests_.answer(incarnation_, false)) downstream_.ask_for_marks();
  if (mirrored_ && view_.told() && !std::exchange(informed_, true))
    link_.send(wire::SummaryDigestT{.ready = true});
  fetches_.advance(at);
  members_.advance(at);
  downstream_.advance(at, interests_.confirmed() > 0);
  link_.forwarder.advance(at);
  link_.overlay.transmit(at);
}

Instant Attachment::next_deadline() {
  Instant deadline =
      std::min({link_.overlay.next_deadline(), link_.overlay.next_transmission(),
                link_.forwarder.next_deadline(), losses_.next_deadline(),
                may_send_view() ? view_.next_deadline() : brief_at_, fetches_.next_deadline(),
                members_.next_deadline(), downstream_.next_deadline(), upstream_.next_deadline(),
                greeted_ ? interests_.next_deadline() : never});
  const overlay::Connection* connection = hub_.overlay.connections().find(connection_);
  if (connection != nullptr && !connection->reading)
    deadline = std::min({deadline, link_.readable_at(), connection->last_heard + 1s});
  if (away_since_ == never) return deadline;
  if (!handed_back_) deadline = std::min(deadline, away_since_ + member_grace);
  return session_.outbox.idle() ? deadline
                                : std::min(deadline, away_since_ + hub_.options.qos.stuck_after);
}

bool Attachment::handle_field_notice(Session& session, const wire::FieldNoticeT& notice) {
  if (session.presence != Presence::connected) return true;
  const routing::Interest interest =
      hub_.subscriptions.find(session, notice.subscription)->interest();
  link_.send(wire::FilterNoticeT{
      .pattern = interest.pattern, .filter = interest.filter, .notice = protocol::pack(notice)});
  return true;
}

}  // namespace plait::broker::edge
