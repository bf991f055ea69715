#include "broker/node/handlers.hpp"

#include "broker/node/layers.hpp"

namespace plait::broker {

Handlers::Handlers(Layers& layers) : layers_(layers) {
  route_client_frames();
  route_link_frames();
  route_notes();
  route_control_messages();
}

void Handlers::route_client_frames() {
  native::Gateway::Handlers& frames = layers_.native.handlers();
  frames.on<wire::RequestT>([this](auto& request, Session& session, ByteView, Now now) {
    admin::answer(layers_, session, request, now);
  });
  frames.on<wire::InviteT>([this](auto& invite, Session& session, ByteView, Now now) {
    layers_.incoming.handle(session, invite, now.steady);
  });
  frames.on<wire::TransferT>([this](auto& transfer, Session& session, ByteView, Now now) {
    layers_.offload.handle_transfer(session, transfer, now.steady);
  });
}

/// The overlay has taken its own before these: handshakes and the registry.
void Handlers::route_link_frames() {
  queued_frames_.on<wire::DataT>([this](auto&, auto& link, auto& frame, Instant now) {
    const std::optional<qos::Transit> transit = layers_.forwarder.receive(link, frame, now);
    if (!transit) return;
    layers_.unconfirmed.handle_messages({transit->sender, qos::lane_of(transit->header).origin},
                                        now);
    layers_.inbound.handle_data(*transit, now);
  });
  queued_frames_.on<wire::PageT>(
      [this](auto&, auto&, auto& frame, Instant now) { layers_.fetcher.handle_page(frame, now); });
  queued_frames_.on<wire::ControlSegmentT>([this](auto&, auto&, auto& frame, Instant now) {
    layers_.stream.handle_segment(frame, now);
  });
  queued_frames_.on<wire::RetainedDigestT>([this](auto& digest, auto& link, auto&, Instant) {
    layers_.retained_exchange.handle_digest(link, digest);
  });
  queued_frames_.on<wire::RetainedUpdateT>(
      [this](auto& update, auto& link, auto& frame, Instant now) {
        layers_.retained_exchange.handle_update(link, update, frame.body, now);
      });

  prompt_frames_.on<wire::RoutedT>([this](auto& routed, auto&, auto&, Instant now) {
    notes_.dispatch(routed.note, routed, now);
  });
  prompt_frames_.on<wire::SummaryT>([this](auto&, auto& link, auto& frame, Instant) {
    layers_.summaries.handle_update(link, frame);
  });
  const auto to_summaries = [this](auto& header, auto& link, auto&, Instant) {
    layers_.summaries.handle(link, header);
  };
  prompt_frames_.on<wire::SummaryRequestT>(to_summaries);
  prompt_frames_.on<wire::SummaryDigestT>(to_summaries);
  prompt_frames_.on<wire::LinkStateT>(to_summaries);
}

void Handlers::route_notes() {
  notes_.on<wire::AckT>([this](auto& ack, auto& routed, Instant now) {
    layers_.outbound.handle_ack(routed.path.front(), ack, now);
  });
  notes_.on<wire::HoldsT>([this](auto& holds, auto& routed, Instant now) {
    layers_.remote_holds.handle_note(routed.path.front(), holds, now);
  });
  notes_.on<wire::AlertT>([this](auto& alert, auto& routed, Instant now) {
    layers_.router.handle_alert(routed.path.front(), alert.peer,
                                protocol::from_micros(alert.latency_us), now);
  });
  notes_.on<wire::SummaryQueryT>(
      [this](auto&, auto& routed, Instant) { layers_.confirmations.handle_query(routed); });
  notes_.on<wire::SummaryAnswerT>([this](auto& answer, auto& routed, Instant) {
    layers_.confirmations.handle_answer(routed.path.front(), answer);
  });
  notes_.on<wire::FetchT>(
      [this](auto&, auto& routed, Instant) { layers_.fetcher.handle_fetch(routed); });
  notes_.on<wire::ProgressT>([this](auto& progress, auto& routed, Instant now) {
    layers_.watermarks.handle_note(routed.path.front(), progress, now);
  });
  notes_.on<wire::ControlAckT>([this](auto& ack, auto& routed, Instant now) {
    layers_.stream.handle_ack(routed.path.front(), ack, now);
  });
  notes_.on<wire::ControlDatagramT>([this](auto& datagram, auto& routed, Instant) {
    layers_.stream.handle_datagram(routed.path.front(), datagram);
  });
  notes_.on<wire::HostQueryT>([this](auto& query, auto& routed, Instant now) {
    layers_.inquiries.handle_query(routed, query, now);
  });
  notes_.on<wire::HostAnswerT>([this](auto& answer, auto& routed, Instant) {
    layers_.inquiries.handle_answer(routed.path.front(), answer);
  });
  notes_.on<wire::DetourT>([this](auto& detour, auto& routed, Instant now) {
    layers_.rerouter.handle(routed.path.front(), detour, now);
  });
}

void Handlers::route_control_messages() {
  qos::ControlStream::Handlers& table = control_messages_;
  table.on<control::VoteRequestT>([this](auto& request, auto& from, Now now) {
    layers_.ownership.handle(from.broker(), request, now.wall);
  });
  table.on<control::VoteT>([this](auto& vote, auto& from, Now now) {
    layers_.ownership.handle(from.broker(), vote, now);
  });
  table.on<control::DecidedT>([this](auto& decided, auto&, Now now) {
    layers_.ownership.learn(*decided.assignment, now.wall);
  });
  const auto to_barriers = [this](auto& message, auto& from, Now) {
    layers_.barriers.handle(from, message);
  };
  table.on<control::BarrierT>(to_barriers);
  table.on<control::BarrierPassedT>(to_barriers);

  table.on<control::AboutT>(
      [this](auto& about, auto& from, Now now) { layers_.unit_manager.handle(from, about, now); });
  table.on<control::PlanT>([this](auto& plan, auto& from, Now now) {
    layers_.unit_manager.placer().handle(from.broker(), plan, now.steady);
  });
  table.on<control::JobTaskT>(
      [this](auto& task, auto& from, Now now) { layers_.job_tasks.handle(from, task, now); });
  table.on<control::TaskResultT>(
      [this](auto& result, auto& from, Now now) { layers_.jobs.handle(from, result, now.steady); });
  table.on<control::FieldReportT>(
      [this](auto& report, auto&, Now now) { layers_.field_checks.handle(report, now.steady); });

  table.on<control::AboutQueueT>(
      [this](auto& about, auto& from, Now now) { layers_.work_queues.handle(from, about, now); });

  const auto to_outgoing = [this](auto& message, auto& from, Now) {
    layers_.outgoing.handle(from, message);
  };
  table.on<control::ExpectedT>(to_outgoing);
  table.on<control::SettledT>(to_outgoing);
  const auto to_incoming = [this](auto& message, auto& from, Now now) {
    layers_.incoming.handle(from, message, now.steady);
  };
  table.on<control::CrossingT>(to_incoming);
  table.on<control::GapsT>(to_incoming);
  table.on<control::BridgedT>(to_incoming);
}

void Handlers::take_link_frame(ConnectionId id, protocol::Frame& frame, Instant now) {
  if (layers_.edges.handle_frame(id, frame, now)) return;
  overlay::Link* link = layers_.overlay.handle_frame(id, frame, now);
  take_overlay_events(now);
  if (frame.content.type == wire::Content::LinkState) layers_.unconfirmed.review(now);
  if (link == nullptr ||
      qos::unwrap(*link, layers_.forwarder, frame, inner_frames(*link, now), now) ||
      (layers_.uplink && layers_.uplink->handle_frame(*link, frame, now)))
    return;
  if (!queued_frames_.dispatch(frame.content, *link, frame, now) &&
      !prompt_frames_.dispatch(frame.content, *link, frame, now)) {
    throw protocol::WireError(
        fmt::format("a linked broker may not send {}", EnumNameContent(frame.content.type)));
  }
}

void Handlers::take_datagram(ConnectionId id, ByteView packet, Instant arrived, Instant now) {
  if (layers_.edges.handle_datagram(id, packet, arrived, now)) return;
  if (overlay::Link* link = layers_.overlay.links().find(id))
    qos::unwrap_packet(*link, overlay::Carrier::datagram, packet, inner_frames(*link, now), arrived,
                       now);
}

qos::TakeInner Handlers::inner_frames(overlay::Link& link, Instant now) {
  return [this, &link, now](protocol::Frame& frame, wire::Content wrapper) {
    const ConnectionId id = link.connection;
    const wire::DataT* data = wrapper == wire::Content::Packet ? frame.content.AsData() : nullptr;
    if (wrapper == wire::Content::Fragment) {
      if (!(layers_.uplink && layers_.uplink->handle_frame(link, frame, now)) &&
          !queued_frames_.dispatch(frame.content, link, frame, now))
        throw protocol::WireError("only messages may come in fragments");
    } else if (data != nullptr && !layers_.uplink &&
               layers_.overlay.link_state().incarnation_of(data->provenance.origin()) !=
                   data->provenance.incarnation()) {
      // An origin's record has to be taken before its messages, and the stream may be behind.
      ++layers_.counters.frames_dropped;
    } else {
      take_link_frame(id, frame, now);
    }
    return layers_.connections.find(id) != nullptr;
  };
}

void Handlers::take_overlay_events(Instant now) {
  while (const std::optional<overlay::Event> event = layers_.overlay.pop_event()) {
    const auto take = [&]<class Event>(const Event& which) {
      if constexpr (std::is_same_v<Event, overlay::LinkOpened>) {
        layers_.uplink ? layers_.uplink->handle_link_opened(which.peer, now)
                       : layers_.retained_exchange.handle_link_opened(which.peer);
        layers_.summaries.handle_link_opened(which.peer, layers_.readiness.ready());
      } else {
        layers_.peers.handle(which, now);
      }
    };
    std::visit(take, *event);
  }
}

void Handlers::take_events(Now now) {
  take_overlay_events(now.steady);
  while (const std::optional<overlay::Closed> closed = layers_.connections.pop_closed()) {
    const ConnectionId id = closed->connection;
    layers_.gateway_of(id).handle_closed(id, now);
    layers_.unframed.erase(id);
    layers_.authenticator.handle_closed(id);
    layers_.retained_exchange.handle_closed(id);
    layers_.forwarder.handle_closed(id);
    layers_.edges.handle_closed(*closed, now.steady);
    layers_.overlay.handle_closed(*closed, now.steady);
    take_overlay_events(now.steady);
  }
}

}  // namespace plait::broker
