#include "broker/node/turn.hpp"

#include "broker/node/layers.hpp"

namespace plait::broker {

namespace {

/// A turn this late means that the broker itself stood still.
constexpr Duration stall_threshold = 4ms;

}  // namespace

template <class Part>
Turn::Step Turn::untimed(Part& part) {
  return {[&part](Now now) {
    if constexpr (requires { part.advance(now); }) {
      part.advance(now);
    } else if constexpr (requires { part.advance(now.steady); }) {
      part.advance(now.steady);
    } else {
      part.advance();
    }
  }};
}

template <class Part>
Turn::Step Turn::step(Part& part) {
  return {untimed(part).run, [&part] { return part.next_deadline(); }};
}

Turn::Step Turn::once_ready(const Step& inner) const {
  const routing::Readiness& readiness = layers_.readiness;
  Step made{[&readiness, run = inner.run](Now now) {
    if (readiness.ready()) run(now);
  }};
  if (inner.deadline)
    made.deadline = [&readiness, due = inner.deadline] {
      return readiness.ready() ? due() : never;
    };
  return made;
}

Turn::Step Turn::in_core(const Step& inner) const {
  return layers_.uplink ? Step{[](Now) {}} : inner;
}

Turn::Step Turn::at_edge(std::function<void(Now)> run, std::function<Instant()> deadline) const {
  if (!layers_.uplink) return {[](Now) {}};
  return {std::move(run), std::move(deadline)};
}

/// Timeouts close connections, links and sessions. This comes first, so that the rest of the turn
/// works with one picture of who is there, and with paths that fit it.
Turn::Phase Turn::expire() {
  return {
      untimed(layers_.meter),
      step(layers_.connections),
      step(layers_.sessions),
      step(layers_.mqtt_sessions),
      {[this](Now now) { layers_.overlay.advance(now.steady); }, [this] { return overlay_due_; }},
      step(layers_.peers),
      {[this](Now now) { layers_.handlers.take_events(now); }},
      at_edge([this](Now now) {
        layers_.uplink->choose(now);
        layers_.handlers.take_events(now);
      }),
      step(layers_.router),
      step(layers_.readiness)};
}

/// Whatever starts or ends a subscription goes before the summary is announced, so that one version
/// covers it all. Units follow their assignments on both sides of the control messages, which both
/// need them and change them. Then the lanes, the logs and the cursors follow the new policies and
/// subscriptions, each after the one before. Members of work queues report first, so that an owner
/// here answers in the same turn.
Turn::Phase Turn::announce() {
  return {once_ready(untimed(layers_.members)),
          {[this](Now now) {
            layers_.unit_manager.follow(now);
            layers_.stream.deliver(layers_.handlers.control_messages(), now);
            layers_.unit_manager.follow(now);
            layers_.host.publish(now);
            layers_.job_tasks.sweep();
          }},
          step(layers_.jobs),
          {[this](Now) { layers_.subscriptions.sweep(); },
           [this] { return layers_.subscriptions.next_deadline(); }},
          {[this](Now) { layers_.summaries.announce(); },
           [this] { return layers_.summaries.next_deadline(); }},
          at_edge([this](Now now) { layers_.uplink->ask(now); }),
          {[this](Now) { update_lanes(layers_); }},
          once_ready(step(layers_.retirement)),
          once_ready(step(layers_.log_writer)),
          once_ready(step(layers_.log_reconciler)),
          once_ready(step(layers_.log_cleaner)),
          once_ready(step(layers_.members)),
          once_ready({[this](Now now) { layers_.durable.begin_turn(now); }})};
}

/// Messages go into outboxes: pages of history, then other brokers' lanes, then what was published
/// here. Subscriptions are confirmed before publishes are admitted, so that a client's own publish
/// finds its subscription. Publishes are acknowledged once they are on their way. Then the outboxes
/// are seen to: their own filters are run, and what memory cannot hold is spilled or dropped.
Turn::Phase Turn::deliver() {
  const auto resuming = [this] {
    return layers_.unit_manager.resuming() || layers_.peers.resuming();
  };
  const auto admit = [this, resuming](Now now) {
    if (!resuming()) layers_.intake.admit(now);
    if (layers_.intake.had_publish() || layers_.counters.handed_back > 0)
      layers_.overlay.announcer().handle_first_publish(now.steady);
  };
  return {step(layers_.holds),
          step(layers_.remote_holds),
          once_ready(step(layers_.absent_members)),
          step(layers_.fetcher),
          step(layers_.inbound),
          {[this](Now now) { layers_.edges.receive(now); }},
          once_ready({[this](Now now) { layers_.subscriptions.confirm(now.steady); }}),
          once_ready(
              {admit,
               [this, resuming] { return resuming() ? never : layers_.intake.next_deadline(); }}),
          {[this](Now) { layers_.intake.acknowledge(); }},
          step(layers_.wills),
          step(layers_.screening),
          step(layers_.spill),
          step(layers_.site_spill),
          step(layers_.reclaimer)};
}

/// The broker's own subscribers take what was delivered: hand-overs, queries, queues and tails.
/// Barriers and the control stream follow those who write to them. Cursors fetch once the outboxes
/// have been emptied, and logs are served last.
Turn::Phase Turn::consume() {
  return {step(layers_.offload),
          step(layers_.watermarks),
          step(layers_.field_surveys),
          step(layers_.field_checks),
          {[this](Now now) { layers_.host.consume(now); },
           [this] { return layers_.host.next_deadline(); }},
          step(layers_.unit_manager),
          once_ready(step(layers_.work_queues)),
          step(layers_.ownership),
          untimed(layers_.barriers),
          step(layers_.stream),
          step(layers_.inquiries),
          once_ready(step(layers_.durable)),
          in_core(once_ready(step(layers_.log_replicator))),
          once_ready(step(layers_.log_server)),
          step(layers_.http)};
}

/// All that the turn has for other brokers goes into the links' queues together, and MQTT clients
/// get the packets that no longer wait for the store.
Turn::Phase Turn::send() {
  return {{[this](Now now) { layers_.holds.send_notes(now.steady); }},
          {[this](Now now) {
            layers_.stop_at == never ? layers_.newest_values.advance(now.steady)
                                     : layers_.newest_values.flush(now.steady);
          }},
          {[this](Now now) { layers_.edges.send(now); },
           [this] { return layers_.edges.next_deadline(); }},
          at_edge([this](Now now) { layers_.uplink->send(now); },
                  [this] { return layers_.uplink->next_deadline(); }),
          step(layers_.outbound),
          step(layers_.retained_exchange),
          step(layers_.forwarder),
          {[this](Now now) { layers_.overlay.transmit(now.steady); },
           [this] { return layers_.overlay.next_transmission(); }},
          {[this](Now now) { layers_.mqtt_sessions.end_turn(now.steady); }},
          {[this](Now now) { layers_.handlers.take_events(now); }}};
}

/// Saving comes last, so that one commit holds all that the turn has changed.
Turn::Phase Turn::save() {
  return {step(layers_.saver),
          {[this](Now now) {
            overlay_due_ = std::max(now.steady, std::min(layers_.overlay.next_deadline(),
                                                         layers_.overlay.next_transmission()));
          }},
          {[this](Now now) { finish_if_drained(now); }, [this] { return layers_.stop_at; }},
          in_core(untimed(layers_.skews)),
          untimed(layers_.audit),
          {[this](Now now) {
            layers_.overlay.registry().set_time(now.steady);
            layers_.metadata.save();
          }},
          step(layers_.storage)};
}

Turn::Turn(Layers& layers, Instant now) : layers_(layers), overlay_due_(now) {}

void Turn::run(Now now) {
  if (finished_) return;
  notice_stall(now.steady);
  for (const Phase& phase : phases_) {
    for (const Step& each : phase) each.run(now);
  }
}

Instant Turn::next_deadline() const {
  Instant deadline = never;
  if (finished_) return deadline;
  for (const Phase& phase : phases_) {
    for (const Step& each : phase) {
      if (each.deadline) deadline = std::min(deadline, each.deadline());
    }
  }
  return deadline;
}

void Turn::notice_stall(Instant now) {
  if (overlay_due_ >= now - stall_threshold) return;
  layers_.overlay.handle_stall(now);
  overlay_due_ = now;
}

void Turn::finish_if_drained(Now now) {
  if (layers_.stop_at == never) return;
  if (layers_.uplink) layers_.outbound.hurry(now.steady);
  if (now.steady < layers_.stop_at &&
      !(layers_.outbound.idle() && layers_.intake.empty() && layers_.edges.flushed() &&
        std::ranges::all_of(layers_.gateways, &Gateway::flushed)))
    return;
  const bool owes = std::ranges::any_of(layers_.outbound.debts(), [](const auto& debt) {
    return !debt.second.whole || !debt.second.parcels.empty();
  });
  layers_.peers.leave(layers_.subscriptions, now.steady);
  if (layers_.uplink) layers_.uplink->leave(owes);
  for (Gateway* gateway : layers_.gateways) gateway->say_farewell();
  layers_.connections.close_all(wire::CloseCause::shutdown, "the broker is shutting down");
  layers_.handlers.take_events(now);
  layers_.saver.save(now);
  finished_ = true;
}

}  // namespace plait::broker
