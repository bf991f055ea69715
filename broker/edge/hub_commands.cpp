#include "broker/edge/hub_commands.hpp"

#include "protocol/base/text.hpp"

namespace plait::broker::edge {
namespace {

constexpr std::size_t largest_command = 512 * KiB;

}  // namespace

void HubCommands::forward(const Caller& caller, wire::RequestT request) {
  const overlay::Link* link = hubs_.serving();
  if (link == nullptr) {
    throw protocol::Refusal(
        wire::RefusalCause::limit,
        fmt::format("{} is a matter for this edge's hubs, and none can be reached",
                    protocol::quote(request.command)));
  }
  request.id = ++last_id_;
  const Bytes frame = protocol::encode_frame(request);
  if (frame.size() > largest_command)
    throw protocol::InputError(
        fmt::format("a command for a hub is over its limit of {} KiB", largest_command / KiB));
  open_.emplace(request.id, Open{caller, link->connection});
  connections_.send_encoded(link->connection, frame);
}

void HubCommands::handle(const wire::ReplyT& reply, ByteView body) {
  const auto open = open_.extract(reply.id);
  if (!open) return;
  const Caller& caller = open.mapped().caller;
  if (reply.outcome == wire::Outcome::done) return caller.reply(Outcome::done, body);
  caller.reply(reply.outcome == wire::Outcome::bad_input ? Outcome::bad_input : Outcome::failed,
               fmt::format("at the hub, {}", body));
}

void HubCommands::advance() {
  for (auto at = open_.begin(); at != open_.end();) {
    if (connections_.find(at->second.connection) != nullptr) {
      ++at;
      continue;
    }
    open_.extract(at++).mapped().caller.reply(
        Outcome::failed, "the link to the hub ended, so it may or may not have been carried out");
  }
}

}  // namespace plait::broker::edge
