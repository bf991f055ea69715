#include "wan/broker_pipe.hpp"

#include <atomic>

#include "lab/wait.hpp"
#include "lab/wan/network_namespace.hpp"

namespace plait::wan_bench {
namespace {

peers::Connection connect_to(const BrokerPipe::Server& server, peers::Side side,
                             const std::vector<std::string>& subscriptions) {
  static std::atomic<std::size_t> connections = 0;
  const lab::wan::Visit visit(server.network);
  return {server.port, side, side == peers::Side::plait,
          peers::make_speaker(side, {}, connections++, subscriptions)};
}

pollfd interest_of(const peers::Connection& connection) {
  return {connection.socket().get(),
          static_cast<short>(connection.blocked() ? POLLIN | POLLOUT : POLLIN)};
}

}  // namespace

BrokerPipe::BrokerPipe(peers::Side side, std::string_view topic, const Server& first,
                       const Server& last)
    : topic_(topic),
      publisher_(connect_to(first, side, {})),
      subscriber_(connect_to(last, side, {topic_})) {
  const auto ready = [this] {
    exchange([](ByteView /*payload*/) {});
    return publisher_.speaker().ready() && subscriber_.speaker().ready();
  };
  if (!lab::eventually(ready)) throw std::runtime_error("the subscription was not confirmed");
}

bool BrokerPipe::publish(ByteView payload) {
  return !publisher_.blocked() && publisher_.speaker().publish(topic_, payload);
}

void BrokerPipe::exchange(const OnMessage& on_message) {
  publisher_.flush();
  for (peers::Connection* connection : {&subscriber_, &publisher_}) {
    connection->receive(on_message);
    connection->flush();
  }
}

std::vector<pollfd> BrokerPipe::sockets() const {
  return {interest_of(publisher_), interest_of(subscriber_)};
}

}  // namespace plait::wan_bench
