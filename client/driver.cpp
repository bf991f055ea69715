#include "client/driver.hpp"

namespace plait::client {
namespace {

/// The timeout of one connection attempt, when there are other brokers to try.
constexpr Duration attempt_limit = 3s;
constexpr Duration farewell_limit = 500ms;
/// The thread can wait on only one transport, so during a hand-over it polls the other.
constexpr Duration scout_poll = 1ms;

template <class... Cases>
struct EventCases : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
EventCases(Cases...) -> EventCases<Cases...>;

}  // namespace

bool exposes_password(const ClientOptions& options, const protocol::Address& from,
                      const protocol::Address& to) {
  return !options.tls && !options.password.empty() && from.is_loopback() && !to.is_loopback();
}

Driver::Driver(Core& core, std::uint64_t seed)
    : core_(core),
      session_(core.session_),
      transport_(core.transport_),
      redial_(core.brokers_.size(), seed) {}

void Driver::run() {
  std::optional<Transport::Event> event;
  Lock lock(core_.mutex_);
  while (true) {
    const Instant now = steady_now();
    if (event) handle(*event, now);
    if (core_.phase_ == Core::Phase::leaving) break;
    advance(now);
    if (link_ == Link::idle) {
      core_.verdicts_sent_ = session_.verdicts_output();
      session_.poll_output(output_, now);
    }
    core_.writer_idle_ = link_ == Link::idle && output_.empty();
    const Instant deadline = next_deadline();
    lock.unlock();

    core_.changed_.notify_all();
    if (!output_.empty()) {
      link_ = Link::writing;
      transport_->write(output_);
    }
    event = transport_->wait(deadline);
    lock.lock();
  }

  session_.close();
  take_events(steady_now());
  session_.poll_output(output_, steady_now());
  core_.writer_idle_ = false;
  lock.unlock();
  leave();
  lock.lock();
  core_.connection_.connected = core_.connection_.resumed = core_.connection_.handed_over = false;
  core_.connection_.reason = "the client is closed";
  core_.phase_ = Core::Phase::closed;
  core_.changed_.notify_all();
}

void Driver::handle(const Transport::Event& event, Instant now) {
  std::visit(EventCases{[&](Transport::Opened) {
                          link_ = Link::idle;
                          session_.handle_connected(now);
                        },
                        [&](Transport::Received got) { session_.handle_bytes(got.bytes, now); },
                        [&](Transport::Written) { link_ = Link::idle; },
                        [&](const Transport::Broken& broken) { give_up(broken, now); }},
             event);
  take_events(now);
}

void Driver::advance(Instant now) {
  if (now >= attempt_deadline_) {
    core_.timed_out_ = true;
    give_up({"no answer"}, now);
  }
  serve_scout();
  session_.advance(now);
  take_events(now);
  core_.asks_.advance(now);
  core_.mailboxes_.advance(now, core_.asks_.waiting());
  if (link_ == Link::none && now >= redial_.due()) {
    link_ = Link::dialling;
    attempt_deadline_ =
        now + (core_.brokers_.size() > 1 ? attempt_limit : protocol::client_silence_limit);
    transport_->dial(core_.brokers_[redial_.broker()].address);
  }
}

void Driver::take_events(Instant now) {
  Mailboxes& mailboxes = core_.mailboxes_;
  Asks& asks = core_.asks_;
  const EventCases cases{
      [&](Connected& connected) { handle_connected(connected, now); },
      [&](Disconnected& disconnected) {
        end_link(disconnected.reason, disconnected.rejected, now);
        if (disconnected.falls_back) redial_.turn_to(last_broker_);
      },
      [&](Invited& invited) { handle_invited(invited); },
      [&](Stayed& /*stayed*/) {
        if (std::exchange(spare_link_, Link::none) != Link::none) spare_->hang_up();
      },
      [&](PublishRefused& refused) { handle_refused(std::move(refused)); },
      [&](Answered& answer) { core_.answers_.emplace(answer.request, std::move(answer)); },
      [&](Resulted& resulted) {
        for (ResultCall& call : resulted.calls) core_.callbacks_.post(std::move(call));
      },
      [&](AskRefused& refused) { asks.handle(refused); },
      [&](Delivered& delivered) { handle_delivered(std::move(delivered), now); },
      [&](Confirmed& confirmed) {
        if (confirmed.subscription == asks.subscription()) return asks.handle(confirmed);
        mailboxes.handle(std::move(confirmed));
      },
      [&](auto& other) {
        if (other.subscription != asks.subscription()) mailboxes.handle(std::move(other));
      }};
  while (auto event = session_.poll_event()) std::visit(cases, *event);
}

void Driver::handle_connected(const Connected& connected, Instant now) {
  attempt_deadline_ = never;
  redial_.handle_welcomed(now);
  if (connected.handed_over) adopt_scout();
  if (!connected.resumed || connected.handed_over) core_.mailboxes_.handle_session_lost();
  core_.mailboxes_.drop_lost_jobs();
  core_.ever_connected_ = true;
  for (Core::Broker& broker : core_.brokers_) broker.rejected = false;
  review_rejection();
  core_.connection_ = {.connected = true,
                       .address = core_.brokers_[redial_.broker()].address.to_string(),
                       .broker = connected.broker,
                       .resumed = connected.resumed,
                       .handed_over = connected.handed_over};
  core_.callbacks_.post(core_.connection_);
}

void Driver::handle_invited(const Invited& invited) {
  if (Scout* scout = session_.scout();
      scout != nullptr &&
      exposes_password(core_.options_, core_.brokers_[redial_.broker()].address, invited.address)) {
    return scout->handle_closed("its password would leave the machine unencrypted");
  }
  if (!spare_) spare_ = transport_->twin();
  spare_address_ = invited.address;
  spare_link_ = Link::dialling;
  spare_->dial(invited.address);
}

void Driver::serve_scout() {
  Scout* scout = session_.scout();
  while (scout != nullptr && scout->failure().empty()) {
    if (spare_link_ == Link::idle && scout->has_output()) {
      Bytes bytes;
      scout->poll_output(bytes);
      spare_link_ = Link::writing;
      spare_->write(bytes);
    }
    const std::optional<Transport::Event> event = spare_->wait({});
    if (!event) return;
    std::visit(
        EventCases{[&](Transport::Received got) { scout->handle_bytes(got.bytes); },
                   [&](const Transport::Broken& broken) { scout->handle_closed(broken.reason); },
                   [&](auto /*opened_or_written*/) { spare_link_ = Link::idle; }},
        *event);
  }
}

/// The new broker joins the list, so the client finds it again after a break.
void Driver::adopt_scout() {
  transport_->hang_up();
  transport_.swap(spare_);
  link_ = std::exchange(spare_link_, Link::none);
  std::vector<Core::Broker>& brokers = core_.brokers_;
  const auto known = std::ranges::find(brokers, spare_address_, &Core::Broker::address);
  last_broker_ = redial_.broker();
  redial_.turn_to(static_cast<std::size_t>(known - brokers.begin()));
  if (known == brokers.end()) brokers.push_back({spare_address_, "no answer"});
}

void Driver::handle_delivered(Delivered delivered, Instant now) {
  if (delivered.subscription == core_.asks_.subscription()) return core_.asks_.handle(delivered);
  if (const auto& jobs = delivered.delivery->jobs) jobs->client = core_.weak_from_this();
  core_.mailboxes_.handle(std::move(delivered), now);
}

void Driver::handle_refused(PublishRefused refused) {
  core_.callbacks_.post(describe(refused));
  if (core_.refused_) {
    core_.refused_->count += refused.count;
  } else {
    core_.refused_ = std::move(refused);
  }
}

void Driver::give_up(const Transport::Broken& broken, Instant now) {
  if (link_ == Link::dialling) {
    end_link(broken.reason, broken.rejected, now);
  } else if (now < attempt_deadline_ && !session_.connected() && !core_.options_.tls) {
    session_.handle_closed(broken.reason + " before any welcome; does the broker want TLS?");
  } else {
    session_.handle_closed(broken.reason, broken.rejected);
  }
}

void Driver::end_link(std::string_view reason, bool rejected, Instant now) {
  transport_->hang_up();
  link_ = Link::none;
  attempt_deadline_ = never;
  core_.brokers_[redial_.broker()].failure = reason;
  core_.brokers_[redial_.broker()].rejected = rejected;
  redial_.handle_ended(now);

  ConnectionEvent& connection = core_.connection_;
  if (connection.connected) {
    connection.connected = connection.resumed = connection.handed_over = false;
    connection.reason = reason;
    core_.callbacks_.post(connection);
  } else {
    ++core_.refusals_;
    connection.reason = core_.describe_failures();
  }
  review_rejection();
}

/// Dialling goes on, as somebody may mend a certificate or the broker's settings.
void Driver::review_rejection() {
  if (!std::ranges::all_of(core_.brokers_, &Core::Broker::rejected)) {
    core_.rejection_.clear();
    core_.mailboxes_.set_rejected(false);
  } else if (!core_.rejected()) {
    core_.rejection_ = "cannot connect to a broker: " + core_.describe_failures();
    core_.mailboxes_.set_rejected(true);
    core_.asks_.fail_all(std::make_exception_ptr(AuthenticationError(core_.rejection_)));
    // Otherwise the constructor throws it.
    if (core_.ever_connected_ || core_.options_.connect_timeout <= Duration::zero()) {
      core_.callbacks_.post(AuthenticationError(core_.rejection_));
    }
  }
}

Instant Driver::next_deadline() const {
  return std::min({session_.next_deadline(), core_.mailboxes_.next_deadline(),
                   core_.asks_.next_deadline(),
                   link_ == Link::none ? redial_.due() : attempt_deadline_,
                   spare_link_ == Link::none ? never : steady_now() + scout_poll});
}

void Driver::leave() {
  if (spare_) spare_->hang_up();
  // Closing a socket with input unread resets it, and the Close frame could be lost with it.
  const Instant deadline = steady_now() + farewell_limit;
  const bool welcomed = attempt_deadline_ == never && link_ != Link::none;
  while (welcomed && steady_now() < deadline) {
    if (link_ == Link::idle) {
      link_ = Link::writing;
      output_.empty() ? transport_->end_writing() : transport_->write(output_);
    }
    const auto event = transport_->wait(deadline);
    if (event && std::holds_alternative<Transport::Broken>(*event)) break;
    if (event && std::holds_alternative<Transport::Written>(*event)) link_ = Link::idle;
  }
  transport_->hang_up();
}

}  // namespace plait::client
