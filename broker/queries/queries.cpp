#include "broker/queries/queries.hpp"

#include "broker/queries/client_query.hpp"
#include "broker/queries/control.hpp"
#include "broker/queries/jobs/errands.hpp"
#include "broker/queries/jobs/jobs.hpp"
#include "broker/queries/units/residents.hpp"

namespace plait::broker::queries {

struct Queries::Parts {
  explicit Parts(const Services& of_node) : services(of_node) {}

  /// Returns false unless it is about queries. Throws WireError.
  bool take(const Holder& from, letters::ContentUnion& content, Now now);

  Services services;
  Host host{services};
  Catalog catalog{services.overlay};
  Context context{services, host, catalog};
  Residents residents{context};
  Errands errands{context};
  Jobs jobs{context};
  Control control{context};
  std::vector<Post::Arrived> other_letters;
};

bool Queries::Parts::take(const Holder& from, letters::ContentUnion& content, Now now) {
  if (content.value == nullptr) return true;
  if (letters::AboutT* about = content.AsAbout()) {
    residents.handle(from, *about, now);
  } else if (const letters::MotionT* motion = content.AsMotion()) {
    context.seats.handle(from.broker(), *motion, now.wall);
  } else if (const letters::VoteT* vote = content.AsVote()) {
    context.seats.handle(from.broker(), *vote, now);
  } else if (const letters::DecidedT* decided = content.AsDecided()) {
    context.seats.learn(*decided->seat, now.wall);
  } else if (const letters::FlushT* flush = content.AsFlush()) {
    context.flushes.handle(from, *flush);
  } else if (const letters::FlushedT* flushed = content.AsFlushed()) {
    context.flushes.handle(from, *flushed);
  } else if (const letters::PlanT* plan = content.AsPlan()) {
    residents.placer().handle(from.broker(), *plan, now.steady);
  } else if (const letters::ErrandT* errand = content.AsErrand()) {
    errands.handle(from, *errand, now);
  } else if (const letters::HarvestT* harvest = content.AsHarvest()) {
    jobs.handle(from, *harvest, now.steady);
  } else {
    return false;
  }
  return true;
}

Queries::Queries(const Services& services) : parts_(std::make_unique<Parts>(services)) {}

Queries::~Queries() = default;

bool Queries::handle_request(const admin::Caller& caller, const wire::RequestT& request, Now now) {
  return parts_->control.handle_request(caller, request, now);
}

bool Queries::handle_note(const wire::RoutedT& routed, Instant now) {
  if (const wire::ProgressT* progress = routed.note.AsProgress()) {
    parts_->services.marks.handle_note(routed.path.front(), *progress, now);
  } else if (routed.note.AsReceipt() != nullptr || routed.note.AsMemo() != nullptr) {
    parts_->context.post.handle_note(routed, now);
  } else {
    return false;
  }
  return true;
}

void Queries::handle_post(wire::PostT& post, ByteView bytes, Instant now) {
  parts_->context.post.handle_post(post, bytes, now);
}

void Queries::handle_subscribe(Session& session, const wire::SubscribeT& request, Now now) {
  if (const auto held = session.queries.find(request.id); held != session.queries.end())
    return held->second->confirm();
  session.queries.emplace(
      request.id, request.spread
                      ? parts_->jobs.start(session, request)
                      : run_for_client(parts_->services, parts_->host, session, request, now));
}

void Queries::handle_reload(Instant now) {
  parts_->host.handle_reload(now);
  parts_->residents.handle_reload();
}

void Queries::handle_shutdown(Instant now) {
  parts_->residents.handle_shutdown(now);
}

bool Queries::saved() const {
  return parts_->residents.saved();
}

bool Queries::resuming() const {
  return parts_->residents.resuming();
}

void Queries::begin_turn(Now now) {
  Parts& parts = *parts_;
  parts.residents.follow(now);
  if (!parts.jobs.empty()) parts.context.liveness.advance(now.steady);
  for (Post::Arrived& each : parts.context.post.take()) {
    try {
      if (!parts.take(each.from, each.letter.content, now))
        parts.other_letters.push_back(std::move(each));
    } catch (const protocol::WireError& error) {
      refuse_letter(each.from, error);
    }
  }
  parts.residents.follow(now);
  parts.host.publish(now);
  parts.errands.sweep();
  parts.jobs.advance(now);
}

void Queries::end_turn(Now now) {
  Parts& parts = *parts_;
  parts.host.consume(now.steady);
  parts.residents.advance(now);
  parts.context.seats.advance(now.steady);
  parts.context.flushes.advance();
  parts.context.post.advance(now.steady);
}

Instant Queries::next_deadline() const {
  const Parts& parts = *parts_;
  return std::min({parts.host.next_deadline(), parts.residents.next_deadline(),
                   parts.context.seats.next_deadline(), parts.context.post.next_deadline(),
                   parts.jobs.next_deadline()});
}

std::vector<Post::Arrived> Queries::take_other_letters() {
  return std::exchange(parts_->other_letters, {});
}

void Queries::refuse_letter(const Holder& from, const protocol::WireError& error) {
  ++parts_->services.counters.bad_frames;
  parts_->services.effects.log(overlay::Severity::warning, "a letter from {} is refused: {}",
                               parts_->context.name_of(from), protocol::printable(error.what()));
}

boost::json::object Queries::reports(std::string_view name, Instant now) const {
  return parts_->residents.reports(name, now);
}

Context& Queries::context() {
  return parts_->context;
}

Residents& Queries::residents() {
  return parts_->residents;
}

query_layer::Dataflow& Queries::dataflow() {
  return parts_->host.dataflow();
}

std::size_t Queries::size() const {
  return parts_->host.size();
}

}  // namespace plait::broker::queries
