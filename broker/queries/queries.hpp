// Every part of a node's query service, behind the few calls that the node makes.
#pragma once

#include "broker/admin/caller.hpp"
#include "broker/queries/units/post.hpp"
#include "query_layer/runtime/dataflow.hpp"

namespace plait::broker::queries {

struct Context;
class Residents;

/// It has to outlive every session for which it runs a query.
class Queries {
 public:
  explicit Queries(const Services& services);
  ~Queries();
  Queries(const Queries&) = delete;
  Queries& operator=(const Queries&) = delete;

  /// Each returns false, having done nothing, unless the frame is about queries. The first throws
  /// InputError, and the second WireError.
  bool handle_request(const admin::Caller& caller, const wire::RequestT& request, Now now);
  bool handle_note(const wire::RoutedT& routed, Instant now);
  /// Throws WireError.
  void handle_post(wire::PostT& post, ByteView bytes, Instant now);
  /// Throws InputError, which may be a Refusal.
  void handle_subscribe(Session& session, const wire::SubscribeT& request, Now now);
  /// Call after the clients' rights have been renewed.
  void handle_reload(Instant now);

  /// Queries that have missed nothing are about to start again, so publishes should wait.
  [[nodiscard]] bool resuming() const;
  void handle_shutdown(Instant now);
  /// After that: every query has been handed on or saved.
  [[nodiscard]] bool saved() const;

  /// Call in every turn, before summaries are announced and publishes admitted.
  void begin_turn(Now now);
  /// Call in every turn, after messages are handed out and publishes acknowledged.
  void end_turn(Now now);
  [[nodiscard]] Instant next_deadline() const;

  /// The letters that begin_turn() found not to be about queries.
  std::vector<Post::Arrived> take_other_letters();
  void refuse_letter(const Holder& from, const protocol::WireError& error);

  /// On the parts that run here of the query with that name, or of all.
  [[nodiscard]] boost::json::object reports(std::string_view name, Instant now) const;
  Context& context();
  Residents& residents();
  query_layer::Dataflow& dataflow();
  /// How many run here.
  [[nodiscard]] std::size_t size() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace plait::broker::queries
