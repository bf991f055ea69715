#include "broker/edge/uplink.hpp"

#include "protocol/wire/header_check.hpp"
#include "protocol/wire/packing.hpp"
#include "qos/lanes/loss_notice.hpp"

namespace plait::broker::edge {

namespace {

constexpr Duration alone_after = 5s;
constexpr Duration resumption_poll = 20ms;
constexpr std::string_view crashed_key = "crashed";
constexpr std::string_view term_key = "term";

}  // namespace

Uplink::Uplink(const Site& site, Now now)
    : site_(site),
      hubs_(site.overlay, site.random),
      view_(site.overlay, site.summaries, site.storage),
      crash_notices_(now.steady, [this](const qos::Loss& loss) { report(loss, now_.steady); }),
      mirror_(site.overlay),
      first_backlog_(site.storage, site.archive, site.outbound, site.saves),
      uploader_(site.overlay.self(), site.storage, site.logs, site.log_states, site.log_writer,
                view_, site.summaries, site.table, site.outbound),
      recalls_(site.overlay, hubs_, site.retained, site.retained_delivery, site.subscriptions),
      commands_(site.overlay.connections(), hubs_),
      saved_term_(site.storage.take_saved(term_key)[""]),
      now_(now),
      alone_at_(now.steady + alone_after) {
  const bool untold = !site.storage.take_saved(crashed_key).empty();
  crashed_ = untold || (site.overlay.announcer().record().after_loss && !first_backlog_.was_kept());
  if (crashed_) site.storage.put(std::string(crashed_key), "1");
  wait_for_queries(now.steady);
  view_.on_advertised = [this] { crash_notices_.handle_advertised(view_.advertised()); };
  site.intake.on_retained_again = [this] { durable_offer_due_ = true; };
  site.intake.on_taken = [this](const qos::Arrival& arrival) {
    view_.set_time(arrival.born);
    view_.cover(*arrival.batch, arrival.wanted);
  };
  site.log_cleaner.awaited_from = std::bind_front(&Uploader::awaited_from, &uploader_);
  site.distributor.is_private = uploader_.is_private =
      std::bind_front(&query_layer::Catalog::is_private, &site.catalog);
  site.query_client.on_loss = std::bind_front(&Uplink::report, this);
  from_any_.on<wire::GreetingT>([this](auto& greeting, auto& link, ByteView, Instant at) {
    hubs_.handle_greeting(link, greeting, at);
    if (site_.storage.present()) site_.history.check(greeting.sighting);
    refusals_by_hub_[link.name] = {};
  });
  from_any_.on<wire::CrashT>([this](auto& crash, auto&, ByteView, Instant) {
    if (std::exchange(crashed_, false)) site_.storage.put(std::string(crashed_key), std::nullopt);
    crash_notices_.handle_crash(crash.told);
    crash_notices_.handle_advertised(view_.advertised());
  });
  from_any_.on<wire::RefusalsT>([this](auto& refusals, auto& link, ByteView, Instant) {
    refusals_by_hub_[link.name] = std::move(refusals);
  });
  from_any_.on<wire::ViewT>(
      [this](auto& view, auto& link, ByteView, Instant at) { take_view(link, view, at); });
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
  from_serving_.on<wire::MirrorT>([this](auto& mirror, auto&, ByteView, Instant) {
    mirror_.handle(mirror, now_.wall);
    first_backlog_.handle_policies();
  });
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

wire::GreetingT Uplink::greeting(Instant now) const {
  const auto incarnation = static_cast<std::uint64_t>(site_.overlay.self().incarnation);
  const wire::LinkStateT& record = site_.overlay.announcer().record();
  return {.store = site_.storage.present() ? site_.storage.id() : incarnation,
          .continuity = record.continuity,
          .crashed = crashed_,
          .takes_queries = record.capacity > 0,
          .sighting = {record.store, site_.overlay.self().incarnation, record.store_time_ns},
          .unserved = !ever_served_,
          .vouches_us = static_cast<std::uint64_t>(
              (now - site_.overlay.self().started.steady + site_.readiness.wait()) / 1us)};
}

void Uplink::take_view(const overlay::Link& link, const wire::ViewT& view, Instant now) {
  if (const auto [patterns, since] = view_.handle(link, view, now); !patterns.empty())
    report({{}, {}, wire::GapCause::origin_lost, 0, false, false, patterns, since}, now);
  if (view.added.empty()) return;
  wire::ViewHeldT held{.version = view.version};
  const LaneId lane = qos::Outbound::notice_lane();
  if (const qos::LaneSender* notices = site_.outbound.owing(lane, protocol::hubs_id()))
    held.notices = {0, lane, notices->next_sequence(), notices->stream()};
  site_.overlay.connections().send(link.connection, held);
}

void Uplink::report(const qos::Loss& loss, Instant now) {
  if (loss.cause == wire::GapCause::query_loss) view_.cover(loss.pattern);
  site_.outbound.send_loss(protocol::hubs_id(), qos::Outbound::notice_lane(),
                           qos::to_wire(loss, now), true, now);
}

void Uplink::wait_for_queries(Instant now) {
  if (site_.units.resuming()) site_.overlay.dialler().postpone(now + resumption_poll);
}

void Uplink::handle_link_opened(BrokerId hub, Instant now) {
  const overlay::Link* link = site_.overlay.links().find(hub);
  if (link == nullptr) return;
  site_.overlay.connections().send(link->connection, greeting(now));
  view_.handle_link_opened(*link, now);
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
  if (stopping_ && frame.content.type == wire::Content::Data) return true;
  had_messages_ = had_messages_ || frame.content.type == wire::Content::Data;
  return from_serving_.dispatch(frame.content, link, frame.body, now);
}

void Uplink::choose(Now now) {
  now_ = now;
  view_.set_time(now.steady);
  wait_for_queries(now.steady);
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
  if (term_saved_at_ && site_.saves.reached(*term_saved_at_)) save_term();
}

void Uplink::save_term() {
  term_saved_at_.reset();
  site_.storage.put(std::string(term_key), saved_term_ = term());
}

void Uplink::start(HubChoice::Start start, Instant now) {
  // The last incarnation may have begun this term, and crashed before its gaps were saved.
  if (!ever_served_ && term() != saved_term_) start.seamless = false;
  if (site_.storage.present() && term() != saved_term_) term_saved_at_ = site_.saves.require();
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
  if (!ever_served_) drop_others_copies();
  if (!std::exchange(ever_served_, true) || !start.seamless) offer_own_retained(now);
}

void Uplink::drop_others_copies() {
  for (const auto& [log, extent] : site_.storage.logs()) {
    const durable::LogRecord* record = site_.logs.find(log);
    if (record != nullptr && record->origin != site_.overlay.self().name)
      site_.storage.trim({.log = log, .size = 0, .forget = true});
  }
}

void Uplink::offer_own_retained(Instant now) {
  offer_retained(false, now);
  durable_offer_due_ = true;
}

void Uplink::offer_retained(bool durable, Instant now) {
  const BrokerId hubs = protocol::hubs_id();
  for (const auto& [topic, entry] : site_.retained.all()) {
    const protocol::Selection& one = entry.batch->present();
    if (entry.batch->provenance().origin() != site_.overlay.self().id) continue;
    const qos::LaneSpec& lane = site_.table.lane_of(topic);
    if ((lane.policy.delivery == qos::Delivery::durable) != durable) continue;
    view_.cover(*entry.batch, one);
    site_.outbound.push(qos::LaneTable::plain_lane(),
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
  const bool uploaded =
      uploader_.advance(link != nullptr && view_.is_current(*link) && site_.readiness.ready(), now);
  // Whatever is unacknowledged at a failover goes into the next hub's log too.
  if (uploaded && site_.overlay.dialler().peers().size() > 1) site_.outbound.hurry(now.steady);
  durable_offer_due_ = uploader_.take_overtaken() || durable_offer_due_;
  if (durable_offer_due_) site_.outbound.hurry(now.steady);
  if (durable_offer_due_ && link != nullptr && uploader_.waiting() == 0) {
    durable_offer_due_ = false;
    offer_retained(true, now.steady);
  }
  ask(now);
  first_backlog_.advance();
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
  if (term_saved_at_) save_term();
  uploader_.save();
  view_.leave();
  wire::GreetingT last = greeting(now_.steady);
  last.left = !owes;
  site_.overlay.links().flood(protocol::encode_frame(last));
}

}  // namespace plait::broker::edge
