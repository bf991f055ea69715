// The way in for the HTTP API. A call logs in as any client does, and is then the same
// command that a Request frame would be, or a tail.
#pragma once

#include "broker/gateways/command.hpp"
#include "broker/gateways/gateway.hpp"
#include "broker/gateways/http/call.hpp"
#include "broker/gateways/http/response.hpp"
#include "broker/gateways/http/tail.hpp"

namespace plait::broker::http {

class Gateway final : public broker::Gateway {
 public:
  Gateway(Authenticator& authenticator, SessionManager& manager, overlay::Connections& connections,
          protocol::Random& random, RunCommand run_command)
      : authenticator_(authenticator),
        manager_(manager),
        connections_(connections),
        random_(random),
        run_command_(std::move(run_command)) {}

  void handle_call(ConnectionId id, Call call, Now now);
  void handle_verdict(ConnectionId id, const Authenticator::Verdict& verdict, Now now) override;
  void handle_closed(ConnectionId id, Now now) override;
  void poll_output(ConnectionId id, std::size_t ahead, Bytes& out, Instant now) override;
  void handle_reload(Now now) override;
  void say_farewell() override;

  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const;

 private:
  void start_tail(ConnectionId id, const RightsPtr& rights, const wire::RequestT& request,
                  Instant now);
  void reply(ConnectionId id, Outcome outcome, std::string_view body, std::string_view type);
  void respond(ConnectionId id, const Response& response);

  Authenticator& authenticator_;
  SessionManager& manager_;
  overlay::Connections& connections_;
  protocol::Random& random_;
  RunCommand run_command_;
  std::map<ConnectionId, wire::RequestT> logging_in_;
  std::set<ConnectionId> answered_;
  std::map<ConnectionId, Tail> tails_;
};

}  // namespace plait::broker::http
