#include "broker/api/gateway.hpp"

#include "broker/admin/arguments.hpp"
#include "broker/admin/requests.hpp"

namespace plait::broker::api {
namespace {

constexpr std::size_t max_tails = 64;

}  // namespace

void Gateway::handle_call(ConnectionId id, Call call, Now now) {
  overlay::Connection* connection = layers_.connections.find(id);
  if (connection == nullptr) return;
  connection->role = overlay::Role::http;
  logging_in_[id] = {.command = std::move(call.command), .arguments = std::move(call.arguments)};
  if (const auto verdict = layers_.admission.begin(id, call.user, call.password))
    handle_verdict(id, *verdict, now);
}

void Gateway::handle_verdict(ConnectionId id, const Admission::Verdict& verdict, Now now) {
  const auto waiting = logging_in_.extract(id);
  if (!waiting) return;
  const wire::RequestT& request = waiting.mapped();
  if (!verdict.rights) {
    http::Response response = http::Response::error(401, verdict.refusal);
    response.headers = {{"WWW-Authenticate", R"(Basic realm="Plait", charset="UTF-8")"}};
    return respond(id, response);
  }
  if (request.command == "tail") return start_tail(id, verdict.rights, request, now.steady);
  const std::string_view type = request.command == "metrics"
                                    ? "text/plain; version=0.0.4; charset=utf-8"
                                    : "application/json";
  const auto send = [this, id, type](admin::Outcome outcome, std::string_view body) {
    reply(id, outcome, body, type);
  };
  admin::answer(layers_, admin::Caller{verdict.rights, send}, request, now);
}

void Gateway::start_tail(ConnectionId id, const RightsPtr& rights, const wire::RequestT& request,
                         Instant now) {
  try {
    if (tails_.size() >= max_tails) {
      throw protocol::Refusal(wire::RefusalCause::limit,
                              fmt::format("the broker has its limit of {} tails", max_tails));
    }
    const routing::Interest interest{
        std::string(admin::argument(request, "pattern")),
        std::string(admin::find_argument(request, "where").value_or(""))};
    tails_.try_emplace(id, layers_, id, rights, interest, now);
  } catch (const protocol::InputError& error) {
    return reply(id, admin::outcome_of(error), error.what(), {});
  }
  layers_.connections.establish(id);
  layers_.connections.send_encoded(
      id, http::Response{.type = "application/x-ndjson", .endless = true}.encode());
}

void Gateway::reply(ConnectionId id, admin::Outcome outcome, std::string_view body,
                    std::string_view type) {
  constexpr std::array statuses{200U, 400U, 403U, 503U};
  const unsigned status = statuses.at(static_cast<std::size_t>(outcome));
  respond(id, outcome == admin::Outcome::done ? http::Response{status, std::string(body), type}
                                              : http::Response::error(status, body));
}

void Gateway::respond(ConnectionId id, const http::Response& response) {
  if (layers_.connections.find(id) == nullptr) return;
  layers_.connections.send_encoded(id, response.encode());
  answered_.insert(id);
}

/// Closing at once would leave a slow reader only the time that a farewell gets.
void Gateway::handle_drained(ConnectionId id) {
  if (answered_.contains(id))
    layers_.connections.close(id, wire::CloseCause::other, "its HTTP request was answered");
}

void Gateway::handle_closed(ConnectionId id) {
  logging_in_.erase(id);
  answered_.erase(id);
  if (const auto tail = tails_.find(id); tail != tails_.end()) {
    tail->second.end();
    tails_.erase(tail);
  }
}

void Gateway::handle_reload(Instant now) {
  for (auto& [id, tail] : tails_) tail.handle_reload(now);
}

void Gateway::say_farewell() const {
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

}  // namespace plait::broker::api
