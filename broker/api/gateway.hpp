// The HTTP API as an edge of the node. A call logs in as any client does, and is then the same
// command that a Request frame would be, or a tail.
#pragma once

#include "broker/admin/caller.hpp"
#include "broker/api/call.hpp"
#include "broker/api/tail.hpp"
#include "broker/clients/admission.hpp"
#include "broker/http/response.hpp"

namespace plait::broker {
struct Layers;
}

namespace plait::broker::api {

class Gateway {
 public:
  explicit Gateway(Layers& layers) : layers_(layers) {}

  void handle_call(ConnectionId id, Call call, Now now);
  void handle_verdict(ConnectionId id, const Admission::Verdict& verdict, Now now);
  /// The connection has taken all of its output.
  void handle_drained(ConnectionId id);
  void handle_closed(ConnectionId id);
  void handle_reload(Instant now);
  /// Call before the connections are closed.
  void say_farewell() const;

  /// Call in every turn, after messages are handed out.
  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const;

 private:
  void start_tail(ConnectionId id, const RightsPtr& rights, const wire::RequestT& request,
                  Instant now);
  void reply(ConnectionId id, admin::Outcome outcome, std::string_view body, std::string_view type);
  void respond(ConnectionId id, const http::Response& response);

  Layers& layers_;
  std::map<ConnectionId, wire::RequestT> logging_in_;
  std::set<ConnectionId> answered_;
  std::map<ConnectionId, Tail> tails_;
};

}  // namespace plait::broker::api
