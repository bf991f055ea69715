#include "broker/gateways/http/tail.hpp"

#include "protocol/attributes.hpp"
#include "protocol/base/text.hpp"
#include "records/report_json.hpp"

namespace plait::broker::http {
namespace {

namespace json = boost::json;

constexpr Duration review_interval = 250ms;
constexpr std::size_t shown_per_review = 25;
constexpr std::size_t longest_text = 1000;
constexpr std::size_t most_attributes = 32;
constexpr std::size_t most_unsent = 256 * KiB;
/// Only a write shows that the reader has gone, and proxies close what is silent.
constexpr Duration blank_interval = 10s;
constexpr Duration reader_timeout = 30s;

struct AttributeAsJson {
  json::value operator()(protocol::Null /*null*/) const { return nullptr; }
  json::value operator()(bool value) const { return value; }
  json::value operator()(std::int64_t value) const { return value; }
  json::value operator()(double value) const { return value; }
  json::value operator()(std::string_view text) const {
    return json::value(protocol::printable(text, longest_text));
  }
};

json::object describe_message(const qos::Arrival& arrival, std::size_t index, Instant now) {
  const protocol::MessageView message = arrival.batch->message(index);
  json::object attributes;
  protocol::AttributeReader reader(message.attributes);
  for (auto each = reader.next(); each && attributes.size() < most_attributes; each = reader.next())
    attributes[protocol::printable(each->name)] = std::visit(AttributeAsJson(), each->value);
  return {{"topic", message.topic},
          {"payload", protocol::printable(message.payload, longest_text)},
          {"size", message.payload.size()},
          {"attributes", std::move(attributes)},
          {"origin", arrival.trail->front()},
          {"path", json::array(arrival.trail->begin(), arrival.trail->end())},
          {"latency_ms", protocol::to_millis(now - arrival.born)}};
}

}  // namespace

Tail::Tail(SessionManager& manager, overlay::Connections& connections, Session session,
           routing::Interest interest, Instant now)
    : manager_(manager),
      connections_(connections),
      session_(std::move(session)),
      review_at_(now),
      had_room_at_(now),
      blank_at_(now + blank_interval) {
  session_.listener = this;
  manager.subscribe(session_, SubscriptionId{1},
                    {.interest = std::move(interest), .retained = false, .latest = true}, now);
}

void Tail::handle_reload(const Authenticator& authenticator, Instant now) {
  if (RightsPtr rights = authenticator.renew(session_.rights->login())) {
    manager_.set_rights(session_, std::move(rights), now);
  } else {
    close("its login no longer holds");
  }
}

void Tail::handle_confirmed(Session& /*session*/, SubscriptionId /*id*/,
                            const std::vector<std::string>& /*unreachable*/) {
  write({{"subscribed", true}});
}

void Tail::handle_revoked(Session& /*session*/, SubscriptionId /*id*/, const std::string& reason) {
  close(reason);
}

void Tail::advance(Instant now) {
  if (now >= review_at_) review(now);
  Outbox& outbox = session_.outbox;
  while (const Outbox::Item* item = outbox.take(now)) {
    if (const auto* queued = std::get_if<QueuedDelivery>(item)) {
      show(queued->arrival, now);
    } else if (const auto* gap = std::get_if<wire::GapT>(item)) {
      if (allowance_ > 0) {
        --allowance_;
        write({{"gap", EnumNameGapCause(gap->cause)}, {"count", gap->count}});
      } else {
        skipped_ += gap->count;
      }
    }
    outbox.consume(outbox.written(), now);
  }
}

void Tail::show(const qos::Arrival& arrival, Instant now) {
  skipped_ += std::max<std::size_t>(arrival.wanted.size(), arrival.latest_of);
  if (allowance_ == 0) return;
  arrival.wanted.for_each([&](std::size_t index) {
    if (allowance_ == 0) return;
    --allowance_;
    --skipped_;
    write(describe_message(arrival, index, now));
  });
}

void Tail::review(Instant now) {
  review_at_ = now + review_interval;
  allowance_ = 0;
  if (!has_room()) {
    if (now >= had_room_at_ + reader_timeout) close("it does not read what it is sent");
    return;
  }
  had_room_at_ = now;
  allowance_ = shown_per_review;
  if (skipped_ > 0) write({{"skipped", std::exchange(skipped_, 0)}});
  if (now < blank_at_) return;
  blank_at_ = now + blank_interval;
  connections_.send_encoded(session_.connection, "\n");
}

bool Tail::has_room() const {
  const overlay::Connection* connection = connections_.find(session_.connection);
  return connection != nullptr && connection->output.size() < most_unsent;
}

void Tail::write(const json::object& line) const {
  connections_.send_encoded(session_.connection, records::json_text(line) + '\n');
}

void Tail::close(const std::string& reason) const {
  write({{"error", reason}});
  connections_.close(session_.connection, wire::CloseCause::other, reason);
}

}  // namespace plait::broker::http
