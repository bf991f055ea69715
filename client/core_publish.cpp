// The application's calls that publish: messages, and requests that want a reply.

#include "client/core.hpp"

namespace plait::client {

bool Core::publish(const protocol::MessageView& message, Duration timeout, Watch* watch) {
  Lock lock(mutex_);
  const bool taken = wait_for(changed_, lock, timeout, [&] {
    check_running();
    check_not_rejected();
    if (watch != nullptr && callbacks_.backed_up()) return false;
    if (session_.try_publish(message, watch)) return true;
    if (timeout > Duration::zero() && must_not_wait()) {
      throw ConnectionError("not published: the subscription ended while no broker was reachable");
    }
    return false;
  });
  wake_writer();
  return taken;
}

bool Core::flush(Duration timeout) {
  Lock lock(mutex_);
  const std::uint64_t mark = session_.flush_mark();
  const std::uint64_t verdicts = session_.verdicts_given();
  const auto flushed = [&] { return session_.flushed(mark) && verdicts_sent_ >= verdicts; };
  wait_for(changed_, lock, timeout, [&] {
    return flushed() || phase_ >= Phase::finishing || must_not_wait() || rejected();
  });
  if (refused_) throw describe(*std::exchange(refused_, std::nullopt));
  if (!flushed() && phase_ == Phase::running) check_not_rejected();
  return flushed();
}

std::uint64_t Core::unacknowledged() {
  const Lock lock(mutex_);
  return session_.unacknowledged();
}

std::optional<Message> Core::ask(const protocol::MessageView& message,
                                 const protocol::Properties& properties, Duration timeout,
                                 ResultHandler on_result, ReplyHandler on_reply) {
  std::optional<ReplyOutcome> outcome;
  Ask ask = asks_.prepare(message, properties, timeout);
  const std::uint64_t number = ask.number;
  const bool waits = !on_reply;
  ask.on_result = std::move(on_result);
  ask.on_reply = std::move(on_reply);
  if (waits) ask.waiter = &outcome;

  Lock lock(mutex_);
  if (!waits || ask.on_result) {
    wait_for(changed_, lock, timeout,
             [&] { return !callbacks_.backed_up() || phase_ != Phase::running; });
  }
  check_running();
  check_not_rejected();
  if (asks_.start(std::move(ask))) {
    writer_idle_ = false;
    transport_->wake();
  }
  wake_writer();
  if (!waits) return std::nullopt;

  changed_.wait(lock, [&] { return outcome || must_not_wait(); });
  if (!outcome) {
    asks_.fail(number, std::make_exception_ptr(ConnectionError(
                           "no reply: the subscription ended while no broker was reachable")));
  }
  if (const auto* error = std::get_if<std::exception_ptr>(&*outcome))
    std::rethrow_exception(*error);
  return std::get<Message>(std::move(*outcome));
}

}  // namespace plait::client
