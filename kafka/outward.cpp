#include "kafka/outward.hpp"

#include <fmt/format.h>

#include "kafka/stop.hpp"
#include "protocol/base/text.hpp"

namespace plait::kafka {
namespace {

constexpr Duration save_interval = 200ms;
constexpr Duration save_timeout = 1s;
constexpr int messages_in_a_turn = 1000;

}  // namespace

Outward::Outward(const Settings& settings, const OutwardRoute& route)
    : Route(settings, route.name),
      route_(route),
      name_(fmt::format("plait-kafka.{}.{}", settings.name, route.name)),
      maker_(settings.name, route, log()),
      producer_(settings.kafka, route.into.names().empty() ? route.into.join({}) : "", log(),
                wakeup()),
      subscription_(client().subscribe(
          route.pattern,
          {.filter = route.filter ? route.filter->text() : "",
           .on_gap = [this](const Gap& gap) { log().tell("gap: " + to_string(gap)); },
           .from = route.from,
           .name = name_})) {
  if (!subscription_.wait_confirmed(start_timeout))
    throw Error("Plait has not confirmed the subscription");
  if (route.durable && !subscription_.durable()) {
    throw Error(fmt::format(
        "not every topic of {} is durable, so a stop would lose messages; give the pattern "
        "`plait topic set --delivery durable`, or accept that with durable = false",
        protocol::quote(route.pattern)));
  }
}

void Outward::run() {
  // A route that starts now must not start later again, even if it is killed at once.
  take_checkpoint();
  save_checkpoint();
  while (!stop_requested()) {
    const bool has_more = read();
    producer_.advance();
    if (now() >= save_at_) {
      if (!checkpoint_) take_checkpoint();
      save_checkpoint();
    }
    if (!producer_.has_room()) {
      wakeup().wait();
    } else if (!has_more) {
      wakeup().wait(client().connection().connected ? subscription_.descriptor() : -1);
    }
  }
  finish();
}

bool Outward::read() {
  try {
    for (int count = 0; count < messages_in_a_turn && producer_.has_room(); ++count) {
      const std::optional<Message> message = subscription_.next(0s);
      if (!message) return false;
      if (std::optional<Record> record = maker_.make(*message)) producer_.add(*std::move(record));
    }
    return true;
  } catch (const AuthenticationError&) {
    // The client has told of it, and keeps dialling.
    return false;
  }
}

void Outward::take_checkpoint() {
  checkpoint_ = {subscription_.position(), producer_.end()};
}

void Outward::save_checkpoint() {
  if (producer_.done_below() < checkpoint_->end) return;
  try {
    // Subscription::acknowledge() would save the position of the last message that was read.
    if (checkpoint_->position != saved_) {
      client().request("name acknowledge", {{"name", name_}, {"position", checkpoint_->position}},
                       save_timeout);
    }
    saved_ = std::exchange(checkpoint_, {})->position;
  } catch (const Error& error) {
    log().complain("save", fmt::format("cannot save the position: {}", error.what()));
    checkpoint_.reset();
  }
  save_at_ = now() + save_interval;
}

void Outward::finish() {
  // Messages that no log has would be lost with the subscription.
  bool reading = !route_.durable;
  for (const Instant deadline = now() + finish_timeout; now() < deadline;) {
    reading = reading && read();
    producer_.advance();
    if (!reading && producer_.done_below() == producer_.end()) break;
    if (!reading || !producer_.has_room()) wakeup().wait();
  }
  const std::uint64_t unconfirmed = producer_.end() - producer_.done_below();
  if (unconfirmed == 0) take_checkpoint();
  if (checkpoint_) save_checkpoint();
  if (!route_.durable && (unconfirmed > 0 || reading))
    throw Error(
        "stopped before Kafka had confirmed all; messages that are not durable may be lost");
  if (unconfirmed > 0)
    log().tell(fmt::format("the next start sends {} unconfirmed records again", unconfirmed));
}

}  // namespace plait::kafka
