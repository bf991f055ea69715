#include "broker/gateways/http/gateway.hpp"

namespace plait::broker::http {
namespace {

constexpr std::size_t max_tails = 64;

}  // namespace

void Gateway::handle_call(ConnectionId id, Call call, Now now) {
  logging_in_[id] = {.command = std::move(call.command), .arguments = std::move(call.arguments)};
  if (const auto verdict = authenticator_.begin(id, call.user, call.password))
    handle_verdict(id, *verdict, now);
}

void Gateway::handle_verdict(ConnectionId id, const Authenticator::Verdict& verdict, Now now) {
  const auto waiting = logging_in_.extract(id);
  if (!waiting) return;
  const wire::RequestT& request = waiting.mapped();
  if (!verdict.rights) {
    Response response = Response::error(401, verdict.refusal);
    response.headers = {{"WWW-Authenticate", R"(Basic realm="Plait", charset="UTF-8")"}};
    return respond(id, response);
  }
  if (request.command == "tail") return start_tail(id, verdict.rights, request, now.steady);
  const std::string_view type = request.command == "metrics"
                                    ? "text/plain; version=0.0.4; charset=utf-8"
                                    : "application/json";
  const auto send = [this, id, type](Outcome outcome, std::string_view body) {
    reply(id, outcome, body, type);
  };
  run_command_(Caller{verdict.rights, send}, request, now);
}

void Gateway::start_tail(ConnectionId id, const RightsPtr& rights, const wire::RequestT& request,
                         Instant now) {
  try {
    if (tails_.size() >= max_tails) {
      throw protocol::Refusal(wire::RefusalCause::limit,
                              fmt::format("the broker has its limit of {} tails", max_tails));
    }
    const routing::Interest interest{std::string(argument(request, "pattern")),
                                     std::string(find_argument(request, "where").value_or(""))};
    Session session{nullptr,  PublisherId{random_.next() | 1U}, rights,
                    "a tail", manager_.make_outbox(),           id};
    tails_.try_emplace(id, manager_, connections_, std::move(session), interest, now);
  } catch (const protocol::InputError& error) {
    return reply(id, outcome_of(error), error.what(), {});
  }
  connections_.establish(id);
  connections_.send_encoded(id, Response{.type = "application/x-ndjson", .endless = true}.encode());
}

void Gateway::reply(ConnectionId id, Outcome outcome, std::string_view body,
                    std::string_view type) {
  constexpr std::array statuses{200U, 400U, 403U, 503U};
  const unsigned status = statuses.at(static_cast<std::size_t>(outcome));
  respond(id, outcome == Outcome::done ? Response{status, std::string(body), type}
                                       : Response::error(status, body));
}

void Gateway::respond(ConnectionId id, const Response& response) {
  if (connections_.find(id) == nullptr) return;
  connections_.send_encoded(id, response.encode());
  answered_.insert(id);
}

/// Closing at once would leave a slow reader only the time that a farewell gets.
void Gateway::poll_output(ConnectionId id, std::size_t ahead, Bytes& /*out*/, Instant /*now*/) {
  if (ahead == 0 && answered_.contains(id))
    connections_.close(id, wire::CloseCause::other, "its HTTP request was answered");
}

void Gateway::handle_closed(ConnectionId id, Now /*now*/) {
  logging_in_.erase(id);
  answered_.erase(id);
  if (const auto tail = tails_.find(id); tail != tails_.end()) {
    tail->second.end();
    tails_.erase(tail);
  }
}

void Gateway::handle_reload(Now now) {
  for (auto& [id, tail] : tails_) tail.handle_reload(authenticator_, now.steady);
}

void Gateway::say_farewell() {
  for (const auto& [id, tail] : tails_) tail.close("the broker is shutting down");
}

void Gateway::advance(Instant now) {
  for (auto& [id, tail] : tails_) tail.advance(now);
}

Instant Gateway::next_deadline() const {
  Instant deadline = never;
  for (const auto& [id, tail] : tails_) deadline = std::min(deadline, tail.next_deadline());
  return deadline;
}

}  // namespace plait::broker::http
