#include "broker/queries/queries.hpp"

#include "broker/queries/client_query.hpp"
#include "broker/queries/control.hpp"

namespace plait::broker::queries {

struct Queries::Parts {
  explicit Parts(const Services& of_node) : services(of_node) {}

  Services services;
  Host host{services};
  Catalog catalog{services.overlay};
  Residents residents{services, host, catalog};
  Inquiries inquiries{services, residents};
  Control control{services, catalog, inquiries};
};

Queries::Queries(const Services& services) : parts_(std::make_unique<Parts>(services)) {}

Queries::~Queries() = default;

bool Queries::handle_request(const Session& session, const wire::RequestT& request, Now now) {
  return parts_->control.handle_request(session, request, now);
}

bool Queries::handle_note(const wire::RoutedT& routed, Instant now) {
  if (const wire::ProgressT* progress = routed.note.AsProgress()) {
    parts_->services.marks.handle_note(routed.path.front(), *progress, now);
  } else if (routed.note.AsHostQuery() != nullptr || routed.note.AsHostAnswer() != nullptr) {
    parts_->inquiries.handle_note(routed, now);
  } else {
    return false;
  }
  return true;
}

void Queries::handle_subscribe(Session& session, const wire::SubscribeT& request, Now now) {
  run_for_client(parts_->services, parts_->host, session, request, now);
}

void Queries::handle_reload(Instant now) {
  parts_->host.handle_reload(now);
}

void Queries::handle_shutdown() {
  parts_->residents.handle_shutdown();
}

bool Queries::saved() const {
  return parts_->residents.saved();
}

void Queries::begin_turn(Now now) {
  parts_->residents.advance(now);
  parts_->host.publish(now);
}

void Queries::end_turn(Now now) {
  parts_->host.consume(now.steady);
  parts_->residents.keep(now.steady);
  parts_->inquiries.advance(now);
}

Instant Queries::next_deadline() const {
  return std::min({parts_->host.next_deadline(), parts_->residents.next_deadline(),
                   parts_->inquiries.next_deadline()});
}

query_layer::Dataflow& Queries::dataflow() {
  return parts_->host.dataflow();
}

std::size_t Queries::size() const {
  return parts_->host.size();
}

}  // namespace plait::broker::queries
