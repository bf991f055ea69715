// What a hub takes from an edge. Everything that is not listed here closes the link.
#include "broker/edge/hub/attachment.hpp"
#include "broker/edge/hub/recall_server.hpp"
#include "broker/edge/shared_commands.hpp"
#include "protocol/base/text.hpp"
#include "qos/links/unwrapping.hpp"

namespace plait::broker::edge {
namespace {

constexpr std::size_t max_commands = 16;

[[noreturn]] void refuse_kind(const char* kind) {
  throw protocol::WireError(fmt::format("an edge may not send {} here", kind));
}

}  // namespace

const Attachment::Frames& Attachment::frames() {
  static const Frames table = [] {
    Frames made;
    made.on<wire::DataT>([](auto&, Attachment& own, auto& link, auto& frame, Now now) {
      own.upstream_.handle_data(link, frame, now.steady);
    });
    made.on<wire::RoutedT>([](auto& routed, Attachment& own, auto&, auto&, Now now) {
      if (!notes().dispatch(routed.note, own, now)) refuse_kind(EnumNameNote(routed.note.type));
    });
    made.on<wire::ServeT>(
        [](auto& serve, Attachment& own, auto&, auto&, Now now) { own.serve(serve, now.steady); });
    made.on<wire::SummaryDigestT>(
        [](auto& digest, Attachment& own, auto&, auto&, Now) { own.interests_.handle(digest); });
    made.on<wire::SummaryT>([](auto& update, Attachment& own, auto&, auto&, Now) {
      own.within_limits([&] { own.interests_.handle(update); });
    });
    made.on<wire::AdvertisementT>([](auto& advertisement, Attachment& own, auto&, auto&, Now now) {
      own.advertise(advertisement, now.steady);
    });
    made.on<wire::ViewHeldT>([](auto& held, Attachment& own, auto&, auto&, Now) {
      own.view_.handle(held);
      own.upstream_.await_notices(own.incarnation_, held.notices);
    });
    made.on<wire::MarksQueryT>([](auto& query, Attachment& own, auto&, auto&, Now now) {
      own.downstream_.handle(query, now.steady);
    });
    made.on<wire::MarksT>([](auto& marks, Attachment& own, auto&, auto&, Now now) {
      own.downstream_.handle(marks, now.steady);
    });
    made.on<wire::RecallT>([](auto& recall, Attachment& own, auto&, auto&, Now now) {
      answer_recall(recall, own.hub_.retained, own.session_, own.link_, now.steady);
    });
    made.on<wire::QueueMessageT>([](auto&, Attachment& own, auto&, auto& frame, Now now) {
      if (own.serving()) own.members_.handle(frame.body, now);
    });
    made.on<wire::RequestT>(
        [](auto& request, Attachment& own, auto&, auto&, Now now) { own.run(request, now); });
    made.on<wire::OwingT>([](auto& answer, Attachment& own, auto&, auto&, Now) {
      if (Arrears* arrears = own.upstream_.arrears()) arrears->handle(answer);
    });
    made.on<wire::RetireT>([](auto&, Attachment& own, auto&, auto&, Now) {
      own.retired_ = own.greeting_.left = true;
    });
    return made;
  }();
  return table;
}

const Attachment::Notes& Attachment::notes() {
  static const Notes table = [] {
    Notes made;
    made.on<wire::AckT>(
        [](auto& ack, Attachment& own, Now now) { own.downstream_.handle(ack, now.steady); });
    made.on<wire::HoldsT>([](auto& holds, Attachment& own, Now now) {
      if (own.serving()) own.holds_.handle(holds, now.steady);
    });
    made.on<wire::FetchT>([](auto& fetch, Attachment& own, Now) { own.fetches_.handle(fetch); });
    made.on<wire::ProgressT>([](auto& progress, Attachment& own, Now now) {
      own.link_.spend(20us);
      if (const routing::Watch* watch = own.view_.find(query_layer::WatchId{progress.watch}))
        own.hub_.watermarks.relay(*watch,
                                  own.upstream_.id_of(fmt::underlying(progress.results_of), true),
                                  progress.time_us, now.wall);
    });
    made.on<wire::HostAnswerT>([](auto& answer, Attachment& own, Now now) {
      own.shared_.queries.handle(own.link_, answer, now.steady);
    });
    made.on<wire::SummaryQueryT>([](auto&, Attachment& own, Now) {
      own.link_.spend(10us);
      if (own.interests_.answer(own.incarnation_, true)) own.downstream_.ask_for_marks();
    });
    return made;
  }();
  return table;
}

void Attachment::handle_frame(ConnectionId id, protocol::Frame& frame, Now now) {
  if (id != connection_ || (deferred_.empty() && now.steady >= link_.readable_at()))
    return take_outer(id, frame, now);
  // The rest of a read that has used up the edge's share of the time.
  deferred_.emplace_back(frame.encoded);
  link_.stir();
  pace_reading(now.steady);
}

void Attachment::take_deferred(Now now) {
  overlay::Connections& connections = hub_.overlay.connections();
  try {
    while (!deferred_.empty() && now.steady >= link_.readable_at() &&
           connections.find(connection_) != nullptr) {
      const Bytes encoded = std::move(deferred_.front());
      deferred_.pop_front();
      protocol::Frame frame = protocol::decode_frame(encoded);
      take_outer(connection_, frame, now);
    }
  } catch (const protocol::WireError& error) {
    ++hub_.counters.bad_frames;
    connections.close(connection_, wire::CloseCause::bad_frame, protocol::printable(error.what()));
  }
}

void Attachment::take_outer(ConnectionId id, protocol::Frame& frame, Now now) {
  link_.set_time(now.steady);
  link_.stir();
  overlay::Link* link = link_.overlay.handle_frame(id, frame, now.steady);
  follow_link(now.steady);
  if (link == nullptr) return;
  const auto inner = [&](protocol::Frame& each, wire::Content wrapper) {
    return take_inner(id, each, wrapper, now);
  };
  if (!qos::unwrap(*link, link_.forwarder, frame, inner, now.steady)) take(*link, frame, now);
  if (now.steady < link_.readable_at()) pace_reading(now.steady);
}

void Attachment::handle_datagram(ConnectionId id, ByteView packet, Instant arrived, Now now) {
  overlay::Link* link = link_.overlay.links().find(id);
  // An edge that is over its share of the hub's time is not heard by this way either.
  if (link == nullptr || now.steady < link_.readable_at()) return;
  link_.set_time(now.steady);
  link_.stir();
  const auto inner = [&](protocol::Frame& each, wire::Content wrapper) {
    return take_inner(id, each, wrapper, now);
  };
  qos::unwrap_packet(*link, overlay::Carrier::datagram, packet, inner, arrived, now.steady);
}

bool Attachment::take_inner(ConnectionId id, protocol::Frame& frame, wire::Content wrapper,
                            Now now) {
  using enum wire::Content;
  const wire::Content type = frame.content.type;
  if (type != Data && type != NONE &&
      !(wrapper == Fragment ? type == QueueMessage : type == Routed) &&
      !(wrapper == Packed && (type == Fragment || type == QueueMessage)))
    refuse_kind(EnumNameContent(type));
  // Datagrams may overtake the greeting.
  if (greeted_) take_outer(id, frame, now);
  return hub_.overlay.connections().find(id) != nullptr;
}

void Attachment::take(overlay::Link& link, protocol::Frame& frame, Now now) {
  if (const wire::GreetingT* greeting = frame.content.AsGreeting())
    return greet(link, *greeting, now.steady);
  if (!greeted_ || !frames().dispatch(frame.content, *this, link, frame, now))
    refuse_kind(EnumNameContent(frame.content.type));
}

/// The edge's user is the caller, as if it had asked as a client.
void Attachment::run(const wire::RequestT& request, Now now) {
  link_.spend(5ms);
  const auto reply = [&connections = hub_.overlay.connections(), connection = connection_,
                      id = request.id, open = commands_](Outcome outcome, std::string_view body) {
    --*open;
    connections.send(connection, wire::ReplyT{.id = id, .outcome = to_wire(outcome)}, body);
  };
  if (++*commands_ > max_commands)
    return reply(Outcome::failed, "too many of this edge's commands wait at its hub; try again");
  if (!is_for_hub(request.command))
    return reply(Outcome::forbidden, "a hub does not carry that command out for an edge");
  hub_.run_command({session_.rights, reply}, request, now);
}

}  // namespace plait::broker::edge
