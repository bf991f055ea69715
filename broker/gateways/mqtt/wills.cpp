#include "broker/gateways/mqtt/wills.hpp"

#include "broker/store/session_keys.hpp"
#include "protocol/base/text.hpp"
#include "protocol/wire/packing.hpp"

namespace plait::broker::mqtt {
namespace {

constexpr std::string_view will_prefix = "will/";
constexpr Duration will_retry_interval = 1s;

}  // namespace

std::string_view Will::topic() const {
  ByteView rest = record;
  return protocol::take_record(rest).topic;
}

std::unique_ptr<stored::WillT> Will::to_record() const {
  return std::make_unique<stored::WillT>(stored::WillT{
      .publisher = publisher, .record = record, .delay_s = static_cast<std::uint32_t>(delay / 1s)});
}

std::unique_ptr<Will> Will::from_record(const std::unique_ptr<stored::WillT>& record) {
  if (!record) return nullptr;
  return std::make_unique<Will>(
      Will{record->record, std::chrono::seconds(record->delay_s), record->publisher});
}

std::unique_ptr<stored::LoginT> to_record(const Login& login) {
  return std::make_unique<stored::LoginT>(
      stored::LoginT{.user = login.user, .password_hash = login.password_hash});
}

Login from_record(const std::unique_ptr<stored::LoginT>& record) {
  if (!record) throw protocol::WireError("a stored session has no login");
  return {record->user, record->password_hash};
}

Wills::Wills(const config::NodeOptions& options, const SessionManager& manager,
             const Authenticator& authenticator, Intake& intake, store::Storage& storage, Now now)
    : options_(options), manager_(manager), intake_(intake), storage_(storage) {
  for (const auto& [key, value] : storage.take_saved(will_prefix)) {
    const auto record = protocol::unpack<stored::DueWillT>(value);
    const std::unique_ptr<Will> will = Will::from_record(record.will);
    const RightsPtr rights = authenticator.renew(from_record(record.login));
    storage.put(std::string(will_prefix) + key, std::nullopt);
    if (will && rights) publish(record.client_id, rights, std::move(*will), now);
  }
}

void Wills::publish(const std::string& client_id, const RightsPtr& rights, Will will, Now now) {
  if (due_.contains(will.publisher)) return;
  stored::DueWillT record;
  record.login = to_record(rights->login());
  record.client_id = client_id;
  record.will = will.to_record();
  storage_.put(store::key_of(will_prefix, will.publisher), protocol::pack(record));

  Session session{.listener = this,
                  .publisher = will.publisher,
                  .rights = rights,
                  .name = protocol::quote(client_id),
                  .outbox = manager_.make_outbox()};
  Due due{std::move(session), {rights->login().user, client_id}, std::move(will.record)};
  submit(due_.emplace(will.publisher, std::move(due)).first->second, now);
}

void Wills::submit(Due& due, Now now) {
  due.refused = false;
  if (!intake_.has_room(due.session)) return refuse(due);
  intake_.handle_publish(due.session, {.first_sequence = 1, .count = 1}, due.record, now);
}

void Wills::refuse(Due& due) {
  const PublisherId publisher = due.session.publisher;
  withdraw(due.name);
  refused_[due.name] = publisher;
}

void Wills::handle_refused(Session& session, std::uint64_t /*first_sequence*/,
                           const Refused& /*refused*/) {
  due_.at(session.publisher).refused = storage_.present();
}

void Wills::handle_acknowledged(Session& session,
                                std::span<const std::uint64_t> /*first_sequences*/) {
  answered_.push_back(session.publisher);
}

void Wills::withdraw(const Name& name) {
  if (const auto refused = refused_.extract(name)) forget(refused.mapped());
}

void Wills::forget(PublisherId publisher) {
  storage_.put(store::key_of(will_prefix, publisher), std::nullopt);
  due_.erase(publisher);
}

void Wills::advance(Now now) {
  for (const PublisherId publisher : std::exchange(answered_, {})) {
    intake_.publishers().handle_departure(publisher, false);
    Due& due = due_.at(publisher);
    const bool retries = due.refused && refused_.size() < options_.clients.connections;
    retries ? refuse(due) : forget(publisher);
  }
  if (now.steady < retry_at_) return;
  retry_at_ = now.steady + will_retry_interval;
  for (const auto& [name, publisher] : std::exchange(refused_, {})) submit(due_.at(publisher), now);
}

}  // namespace plait::broker::mqtt
