#include "broker/gateways/query/client.hpp"

#include "broker/gateways/query/scan_subscription.hpp"
#include "protocol/base/text.hpp"
#include "protocol/refusal.hpp"
#include "query_layer/cluster/catalog.hpp"

namespace plait::broker::query {

class Client::Account final : public query_layer::Account {
 public:
  Account(Client& client, RightsPtr rights) : client_(client), rights_(std::move(rights)) {}

  [[nodiscard]] const std::string& user() const override { return rights_->login().user; }
  void require_subscribe(std::string_view pattern) const override {
    rights_->require(Action::subscribe, pattern);
  }
  void require_publish(std::string_view topic) const override {
    rights_->require(Action::publish, topic);
  }
  [[nodiscard]] std::unique_ptr<query_layer::Subscription> subscribe(
      const ScanSubscription::Request& request, ScanSubscription::Listener listener,
      Instant now) const override {
    Session session{nullptr, PublisherId{client_.random_.next() | 1U}, rights_, "a query",
                    client_.manager_.make_outbox()};
    session.internal = true;
    return std::make_unique<ScanSubscription>(client_.manager_, client_.watermarks_,
                                              std::move(session), request, std::move(listener),
                                              now);
  }

 private:
  Client& client_;
  RightsPtr rights_;
};

query_layer::AccountPtr Client::account_for(RightsPtr rights) {
  return std::make_shared<const Account>(*this, std::move(rights));
}

query_layer::AccountPtr Client::log_in(const std::string& user, bool needs_password) {
  // The hub has checked the creator's rights.
  if (user == query_layer::guest_user && options_.overlay.edge)
    return account_for(std::make_shared<const Rights>(Login{user, {}}, config::Access()));
  const bool removed =
      needs_password && options_.access.enforced() && !options_.access.passwords.contains(user);
  if (RightsPtr rights = removed ? nullptr : authenticator_.renew({user, {}}))
    return account_for(std::move(rights));
  throw protocol::Refusal(wire::RefusalCause::not_authorized,
                          fmt::format("broker {} does not admit the user {}", options_.overlay.name,
                                      protocol::quote(user)));
}

void Client::report_loss(std::string_view topic, std::string_view origin, Instant now) {
  const qos::Loss loss{topic, origin, wire::GapCause::query_loss, 0};
  live_.report(loss, now);
  if (on_loss) on_loss(loss, now);
}

Client::Fence Client::fence(const std::set<BrokerId>& audience) const {
  Fence fence;
  for (const BrokerId broker : audience) outbound_.extend(fence, broker);
  return fence;
}

}  // namespace plait::broker::query
