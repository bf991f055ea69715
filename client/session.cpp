#include "client/session.hpp"

#include <fmt/format.h>

#include "protocol/base/random.hpp"
#include "protocol/base/text.hpp"
#include "protocol/base/units.hpp"

namespace plait::client {
namespace {

constexpr std::size_t write_size = 256 * KiB;
/// Credit for every small frame would double the broker's system calls.
constexpr Duration credit_interval = 1ms;
constexpr std::size_t max_client_name_size = 256;
constexpr std::size_t max_request_size = 1 * MiB;
constexpr std::size_t max_password_size = 1024;
/// No frame starts like this, as the size of a header is a multiple of four.
constexpr ByteView tls_alert_start = "\x15\x03";

}  // namespace

void check_login(const Login& login) {
  if (!login.user.empty()) {
    protocol::check_user_name(login.user);
  } else if (!login.password.empty()) {
    throw protocol::InputError("there is a password but no user");
  }
  if (login.password.size() > max_password_size) {
    throw protocol::InputError(
        fmt::format("the password is longer than {} bytes", max_password_size));
  }
}

Session::Session(std::string name, std::uint64_t seed, Login login, bool movable) {
  check_login(login);
  if (name.size() > max_client_name_size) {
    throw protocol::InputError(fmt::format("client name {}: it is longer than {} bytes",
                                           protocol::quote(name), max_client_name_size));
  }
  protocol::Random random(seed);
  hello_.min_version = protocol::oldest_version;
  hello_.max_version = protocol::newest_version;
  hello_.name = std::move(name);
  hello_.secret = random.next();
  hello_.publisher = protocol::publisher_with(hello_.secret);
  hello_.user = std::move(login.user);
  hello_.password = std::move(login.password);
  hello_.movable = movable;
}

void Session::handle_connected(Instant now) {
  if (state_ == State::closed) return;
  handle_closed("a new connection replaced it");
  state_ = State::greeting;
  reader_ = protocol::FrameReader(protocol::max_hello_size);
  last_heard_ = now;
  hello_.received = hello_.incarnation == Incarnation::none ? 0 : subscriber_.received();
  urgent_ = protocol::encode_frame(hello_);
}

void Session::handle_bytes(ByteView bytes, Instant now) {
  if (!online() || (handover_ && handover_->cut_at != never)) return;
  if (!connected() && bytes.starts_with(tls_alert_start)) {
    handle_closed("the broker wants TLS", true);
    return;
  }
  last_heard_ = now;
  reader_.feed(bytes);
  try {
    while (online()) {
      auto frame = reader_.next();
      if (!frame) break;
      handle_frame(*frame);
      // The rest of these bytes is not wanted.
      if (handover_ && handover_->cut_at != never) return advance_handover(now);
    }
  } catch (const protocol::WireError& error) {
    if (!connected()) {
      handle_closed(fmt::format("it does not answer like a Plait broker: {}", error.what()));
      return;
    }
    // Resuming would only bring the same frame again.
    hello_.incarnation = Incarnation::none;
    close_reason_ = fmt::format("the broker broke the protocol: {}", error.what());
    handle_closed(close_reason_);
  }
  if (connected() && heartbeat_at_ == never && urgent_.empty()) {
    heartbeat_at_ = now + protocol::heartbeat_interval;
  }
}

void Session::handle_frame(protocol::Frame& frame) {
  wire::ContentUnion& content = frame.content;
  if (const auto* close = content.AsClose()) {
    handle_close(*close);
  } else if (const auto* welcome = content.AsWelcome()) {
    handle_welcome(*welcome);
  } else if (!connected() && content.type != wire::Content::NONE) {
    throw protocol::WireError("the first frame is not a welcome");
  } else if (auto* deliver = content.AsDeliver()) {
    subscriber_.handle(*deliver, frame, last_heard_);
  } else if (const auto* published = content.AsPublished()) {
    publisher_.handle_published(published->first_sequences);
  } else if (const auto* refused = content.AsRefused()) {
    publisher_.handle_refused(*refused);
  } else if (auto* subscribed = content.AsSubscribed()) {
    subscriber_.handle(*subscribed);
  } else if (const auto* gap = content.AsGap()) {
    subscriber_.handle(*gap);
  } else if (const auto* ended = content.AsEnded()) {
    subscriber_.handle(*ended);
  } else if (const auto* notice = content.AsBudgetNotice()) {
    subscriber_.handle(*notice);
  } else if (auto* fields = content.AsFieldNotice()) {
    subscriber_.handle(*fields);
  } else if (auto* lanes = content.AsLanes()) {
    publisher_.handle_lanes(std::move(lanes->patterns), lanes->held);
  } else if (const auto* reply = content.AsReply()) {
    handle_reply(*reply, frame.body);
  } else if (auto* invite = content.AsInvite()) {
    handle_invite(std::move(*invite));
  } else if (const auto* transfer = content.AsTransfer()) {
    handle_transfer(*transfer);
  }
}

void Session::handle_welcome(const wire::WelcomeT& welcome) {
  if (connected()) throw protocol::WireError("a second welcome");
  check_version(welcome);
  if (welcome.resumed && welcome.incarnation != hello_.incarnation) {
    throw protocol::WireError("it resumed a session that it never had");
  }
  const std::string broker = protocol::printable(welcome.broker);
  events_.emplace_back(Connected{broker, welcome.resumed});
  if (welcome.resumed) {
    subscriber_.resume();
  } else if (!close_reason_.empty()) {
    subscriber_.restart(close_reason_);
  } else if (broker != broker_) {
    subscriber_.restart(fmt::format("the client moved from broker {} to {}", broker_, broker));
  } else if (welcome.incarnation != hello_.incarnation) {
    subscriber_.restart(fmt::format("broker {} restarted", broker));
  } else {
    subscriber_.restart(fmt::format("broker {} no longer had the session", broker));
  }
  state_ = State::open;
  reader_.set_limit(protocol::max_frame_size);
  publisher_.rewind();
  hello_.incarnation = welcome.incarnation;
  hello_.fell_back = false;
  stuck_after_ =
      welcome.stuck_after_ms > 0 ? welcome.stuck_after_ms * Duration(1ms) : default_stuck_after;
  broker_ = broker;
  close_reason_.clear();
}

void Session::handle_close(const wire::CloseT& close) {
  const std::string reason = "the broker closed the connection: " +
                             (close.reason.empty() ? std::string(EnumNameCloseCause(close.cause))
                                                   : protocol::printable(close.reason));
  // A broker that cut the session off while the client was away says so in place of a welcome.
  if (connected() || close.cause == wire::CloseCause::slow_consumer) close_reason_ = reason;
  handle_closed(reason, close.cause == wire::CloseCause::not_authorized);
}

void Session::handle_reply(const wire::ReplyT& reply, ByteView body) {
  const RequestId id{reply.id};
  if (requests_.erase(id) == 0) return;
  const bool done = reply.outcome == wire::Outcome::done;
  events_.emplace_back(
      Answered{id, reply.outcome, done ? std::string(body) : protocol::printable(body)});
}

void Session::handle_closed(std::string_view reason, bool rejected) {
  if (!online()) return;
  state_ = State::offline;
  urgent_.clear();
  heartbeat_at_ = never;
  const bool falls_back = fall_back();
  events_.emplace_back(Disconnected{std::string(reason), rejected, falls_back});
  // Whether the broker ran a request that was written is unknown, so it is not repeated.
  std::erase_if(requests_, [&](const auto& request) {
    if (!request.second.empty()) return false;
    events_.emplace_back(Answered{request.first, std::nullopt, std::string(reason)});
    return true;
  });
}

void Session::advance(Instant now) {
  if (!online()) return;
  advance_handover(now);
  if (!online()) return;
  if (now >= credit_delayed_until_) credit_delayed_until_ = never;
  if (now >= last_heard_ + protocol::client_silence_limit) {
    handle_closed(fmt::format("the broker was silent for {}",
                              protocol::format_duration(protocol::client_silence_limit)));
  } else if (now >= heartbeat_at_) {
    protocol::append_frame(urgent_, wire::HeartbeatT{});
    heartbeat_at_ = never;
  }
}

Instant Session::next_deadline() const {
  if (!online()) return never;
  return std::min({heartbeat_at_, credit_delayed_until_,
                   last_heard_ + protocol::client_silence_limit,
                   handover_ ? handover_->deadline() : never});
}

std::optional<Event> Session::poll_event() {
  if (events_.empty()) return std::nullopt;
  std::optional<Event> event = std::move(events_.front());
  events_.pop_front();
  return event;
}

bool Session::has_output() const {
  if (!urgent_.empty()) return true;
  const auto unwritten = [](const auto& request) { return !request.second.empty(); };
  return connected() && (subscriber_.has_output() ||
                         (subscriber_.owes_credit() && credit_delayed_until_ == never) ||
                         (!holds_back() &&
                          (publisher_.has_output() || std::ranges::any_of(requests_, unwritten))));
}

void Session::poll_output(Bytes& out, Instant now) {
  if (!has_output()) return;
  const std::size_t enough = out.size() + write_size;
  out += std::exchange(urgent_, {});
  if (!connected()) return;
  if (subscriber_.owes_credit() && now < std::exchange(credited_at_, now) + 2 * credit_interval)
    credit_delayed_until_ = now + credit_interval;
  // Subscriptions go first, so that a client hears what it publishes after subscribing.
  subscriber_.write(out, enough, now);
  if (!holds_back()) {
    for (auto& [id, frame] : requests_) out += std::exchange(frame, {});
    publisher_.write(out, enough);
  }
  heartbeat_at_ = now + protocol::heartbeat_interval;
}

RequestId Session::request(std::string command, std::vector<std::string> arguments) {
  std::size_t size = command.size();
  for (const std::string& argument : arguments) size += argument.size() + 2 * sizeof(std::size_t);
  if (size > max_request_size) {
    throw protocol::InputError(fmt::format("request {}: it is over the limit of {} MiB",
                                           protocol::quote(command), max_request_size / MiB));
  }
  wire::RequestT header;
  header.id = ++last_request_;
  header.command = std::move(command);
  header.arguments = std::move(arguments);
  requests_.emplace(RequestId{header.id}, protocol::encode_frame(header));
  return RequestId{header.id};
}

void Session::close() {
  if (connected()) subscriber_.write_for_groups(urgent_, last_heard_);
  publisher_.give_up();
  if (online()) {
    wire::CloseT farewell;
    farewell.cause = wire::CloseCause::shutdown;
    farewell.reason = "the client closed";
    protocol::append_frame(urgent_, farewell);
  }
  state_ = State::closed;
}

}  // namespace plait::client
