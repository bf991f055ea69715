#include "broker/edge/uplink.hpp"

#include "protocol/wire/header_check.hpp"
#include "protocol/wire/packing.hpp"

namespace plait::broker::edge {

namespace {

constexpr Duration alone_after = 5s;

}  // namespace

Uplink::Uplink(const Site& site, Now now)
    : site_(site),
      hubs_(site.overlay, site.random),
      view_(site.overlay, site.summaries, site.storage),
      mirror_(site.overlay),
      uploader_(site.overlay.self(), site.storage, site.logs, site.log_states, site.log_writer,
                view_, site.summaries, site.table, site.outbound),
      recalls_(site.overlay, hubs_, site.retained, site.retained_delivery, site.subscriptions),
      commands_(site.overlay.connections(), hubs_),
      now_(now),
      alone_at_(now.steady + alone_after) {
  site.intake.on_taken = std::bind_front(&CoreView::cover, &view_);
  from_any_.on<wire::GreetingT>([this](auto& greeting, auto& link, ByteView, Instant at) {
    hubs_.handle_greeting(link, greeting, at);
    refusals_by_hub_[link.name] = {};
  });
  from_any_.on<wire::RefusalsT>([this](auto& refusals, auto& link, ByteView, Instant) {
    refusals_by_hub_[link.name] = std::move(refusals);
  });
  from_any_.on<wire::ViewT>(
      [this](auto& view, auto& link, ByteView, Instant) { view_.handle(link, view); });
  from_any_.on<wire::MarksQueryT>(
      [this](auto& query, auto& link, ByteView, Instant) { hubs_.handle(link, query); });
  from_any_.on<wire::ReplyT>(
      [this](auto& reply, auto&, ByteView body, Instant) { commands_.handle(reply, body); });
  from_any_.on<wire::RetireT>([this](auto&, auto&, ByteView, Instant) {
    retiring_ = true;
    site_.log_writer.set_retiring(true);
  });
  from_serving_.on<wire::MarksT>(
      [this](auto& marks, auto&, ByteView, Instant) { hubs_.handle(std::move(marks)); });
  from_serving_.on<wire::OwingT>(
      [this](auto& owing, auto& link, ByteView, Instant) { hubs_.handle(link, owing); });
  from_serving_.on<wire::MirrorT>(
      [this](auto& mirror, auto&, ByteView, Instant) { mirror_.handle(mirror, now_.wall); });
  from_serving_.on<wire::RecalledT>([this](auto& recalled, auto&, ByteView body, Instant at) {
    recalls_.handle(recalled, body, at);
  });
  from_serving_.on<wire::FilterNoticeT>(
      [this](auto& notice, auto&, ByteView, Instant) { tell_of_fields(notice); });
  from_serving_.on<wire::QueueMessageT>([this](auto&, auto&, ByteView body, Instant at) {
    auto about = protocol::unpack_checked<control::AboutQueueT>(Bytes(body));
    site_.members.handle({}, about, at);
  });
}

wire::GreetingT Uplink::greeting() const {
  const auto incarnation = static_cast<std::uint64_t>(site_.overlay.self().incarnation);
  return {.store = site_.storage.present() ? site_.storage.id() : incarnation,
          .continuity = site_.overlay.announcer().record().continuity};
}

void Uplink::handle_link_opened(BrokerId hub) {
  const overlay::Link* link = site_.overlay.links().find(hub);
  if (link == nullptr) return;
  site_.overlay.connections().send(link->connection, greeting());
  view_.handle_link_opened(*link);
}

bool Uplink::handle_frame(overlay::Link& link, protocol::Frame& frame, Instant now) {
  if (const wire::RoutedT* routed = frame.content.AsRouted()) {
    const wire::SummaryAnswerT* answer = routed->note.AsSummaryAnswer();
    if (answer != nullptr && answer->incarnation == site_.overlay.self().incarnation)
      hubs_.handle_answer(link, *answer);
  }
  if (from_any_.dispatch(frame.content, link, frame.body, now)) return true;
  // A hub may go on for a moment after it has been told to stand by.
  if (&link != hubs_.serving()) return frame.content.type != wire::Content::SummaryRequest;
  had_messages_ = had_messages_ || frame.content.type == wire::Content::Data;
  return from_serving_.dispatch(frame.content, link, frame.body, now);
}

void Uplink::choose(Now now) {
  now_ = now;
  if (const std::optional<HubChoice::Start> started = hubs_.advance(mirror_.digest(), now.steady))
    start(*started, now.steady);
  if (hubs_.serving() == nullptr && std::exchange(served_on_, {}) != ConnectionId::none) {
    site_.members.use_hub(nullptr, now.wall);
    alone_at_ = now.steady + alone_after;
  }
  if (now.steady >= alone_at_) {
    alone_at_ = never;
    site_.members.stand_alone(uploader_.unsent().text(), uploader_.done_jobs());
  }
  commands_.advance();
}

void Uplink::start(const HubChoice::Start& start, Instant now) {
  const overlay::Link& link = *hubs_.serving();
  served_on_ = link.connection;
  alone_at_ = never;
  site_.overlay.effects().log(overlay::Severity::info, "hub {} serves this edge", link.name);
  // No hub keeps durable messages for an edge, as its cursors fetch what they lack.
  site_.live.report({{}, protocol::hubs_name, wire::GapCause::origin_lost, 0, true}, now);
  if (!start.seamless) {
    const auto promised = [&](const Subscription& each) {
      return each.restored || each.confirmed_at <= start.promised_until;
    };
    site_.live.report({{}, link.name, wire::GapCause::origin_lost, 0, false, !had_messages_},
                      promised, now);
  }
  recalls_.handle_start(start.seamless);
  site_.members.use_hub(
      [this](control::AboutQueueT& about) {
        if (const overlay::Link* hub = hubs_.serving())
          site_.forwarder.send_bulk(
              *hub, protocol::encode_frame(wire::QueueMessageT{}, protocol::pack(about)),
              now_.steady);
      },
      now_.wall);
  if (std::exchange(ever_served_, true)) return;
  drop_others_copies();
  offer_own_retained(now);
}

void Uplink::drop_others_copies() {
  for (const auto& [log, extent] : site_.storage.logs()) {
    const durable::LogRecord* record = site_.logs.find(log);
    if (record != nullptr && record->origin != site_.overlay.self().name)
      site_.storage.trim({.log = log, .size = 0, .forget = true});
  }
}

void Uplink::offer_own_retained(Instant now) {
  const BrokerId hubs = protocol::hubs_id();
  for (const auto& [topic, entry] : site_.retained.all()) {
    const protocol::Selection& one = entry.batch->present();
    if (entry.batch->provenance().origin() != site_.overlay.self().id) continue;
    const qos::LaneSpec& lane = site_.table.lane_of(topic);
    if (lane.policy.delivery == qos::Delivery::durable) continue;
    view_.cover(*entry.batch, one);
    site_.outbound.push(site_.table.plain_lane(),
                        {.batch = entry.batch, .wanted = one, .born = entry.born, .latest_of = 1},
                        {{hubs, one}}, {}, now);
  }
}

void Uplink::tell_of_fields(const wire::FilterNoticeT& notice) {
  auto news = protocol::unpack_checked<wire::FieldNoticeT>(notice.notice);
  for (const Subscription& subscription : site_.subscriptions.slots()) {
    Session* session = subscription.session;
    if (session == nullptr || session->internal || subscription.screened || !subscription.filter ||
        subscription.pattern != notice.pattern || subscription.filter->text() != notice.filter)
      continue;
    news.subscription = subscription.id;
    session->listener->handle_field_notice(*session, news);
  }
}

void Uplink::ask(Now now) {
  view_.advance();
  recalls_.advance(site_.readiness.ready(), now.steady);
}

void Uplink::send(Now now) {
  const overlay::Link* link = hubs_.serving();
  if (link != nullptr && view_.is_current(*link)) follow_refusals(*link, now.steady);
  uploader_.advance(link != nullptr && view_.is_current(*link) && site_.readiness.ready(), now);
  ask(now);
  if (retiring_ && link != nullptr) retire_if_done(now.steady);
}

void Uplink::follow_refusals(const overlay::Link& hub, Instant now) {
  const wire::RefusalsT& told = refusals_by_hub_[hub.name];
  if (told.denied == refusals_.denied && told.unreadable == refusals_.unreadable &&
      told.failure == refusals_.failure)
    return;
  const wire::RefusalsT before = std::exchange(refusals_, told);
  overlay::Effects& effects = site_.overlay.effects();
  for (const auto& [list, action] : {std::pair(&wire::RefusalsT::denied, "publish to"),
                                     std::pair(&wire::RefusalsT::unreadable, "read")}) {
    for (const std::string& pattern : told.*list) {
      if (std::ranges::count(before.*list, pattern) > 0) continue;
      effects.log(overlay::Severity::info,
                  "the rules of hub {} do not let this edge {} {}, so that works only at this site",
                  hub.name, action, protocol::quote(pattern));
    }
  }
  if (!told.failure.empty() && told.failure != before.failure)
    effects.log(overlay::Severity::warning, "the upload waits: {}",
                protocol::printable(told.failure));
  const auto is_lifted = [&](const std::string& pattern) {
    return std::ranges::count(told.denied, pattern) == 0;
  };
  if (std::ranges::any_of(before.denied, is_lifted)) offer_own_retained(now);
}

void Uplink::retire_if_done(Instant now) {
  if (uploader_.waiting() > 0 || !site_.intake.empty() || !site_.outbound.idle()) return;
  retiring_ = false;
  retired_ = true;
  uploader_.save();
  overlay::Overlay& overlay = site_.overlay;
  overlay.links().flood(protocol::encode_frame(wire::RetireT{}));
  for (const auto& [peer, link] : overlay.links().all())
    overlay.connections().close(link.connection, wire::CloseCause::shutdown, "it has retired");
  overlay.dialler().set_peers({}, now);
  overlay.effects().log(overlay::Severity::info, "this broker has retired, and can be stopped");
}

Instant Uplink::next_deadline() const {
  return std::min(
      {hubs_.next_deadline(), view_.next_deadline(), uploader_.next_deadline(), alone_at_});
}

void Uplink::leave(bool owes) {
  uploader_.save();
  wire::GreetingT last = greeting();
  last.left = !owes;
  site_.overlay.links().flood(protocol::encode_frame(last));
}

}  // namespace plait::broker::edge
