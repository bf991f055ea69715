// The broker's implementation of query_layer::PubSub. To the rest of a broker a query is a client
// without a connection, so credit, gaps and rights need no second mechanism.
#pragma once

#include "broker/core/access/authenticator.hpp"
#include "broker/core/session_manager.hpp"

namespace plait::broker::query {

class Client final : public query_layer::PubSub {
 public:
  Client(const config::NodeOptions& options, const Authenticator& authenticator,
         SessionManager& manager, Intake& intake, LiveDelivery& live, const qos::Outbound& outbound,
         query_layer::Watermarks& watermarks, protocol::Random& random)
      : options_(options),
        authenticator_(authenticator),
        manager_(manager),
        intake_(intake),
        live_(live),
        outbound_(outbound),
        watermarks_(watermarks),
        random_(random) {}

  /// For a user who is logged in here.
  query_layer::AccountPtr account_for(RightsPtr rights);
  /// As the rules here have them.
  [[nodiscard]] Rights rights_of_edge(const std::string& name) const {
    return {{name, {}}, options_.access};
  }
  /// At an edge, whose hubs pass a query's gaps on.
  std::function<void(const qos::Loss&, Instant)> on_loss;
  query_layer::AccountPtr log_in(const std::string& user, bool needs_password) override;

  void publish(const protocol::Batch& results, std::uint64_t epoch, Published done,
               Now now) override {
    intake_.publish_results(results, epoch, std::move(done), now);
  }
  void publish_watermark(std::string_view topic, PublisherId publisher,
                         const query_layer::LeastTime& least) override {
    watermarks_.announce(topic, publisher, least);
  }
  void report_loss(std::string_view topic, std::string_view origin, Instant now) override;
  [[nodiscard]] Fence fence(const std::set<BrokerId>& audience) const override;
  [[nodiscard]] bool passed(const Fence& fence) const override { return outbound_.passed(fence); }
  [[nodiscard]] bool had_publish() const override { return intake_.had_publish(); }

 private:
  class Account;

  const config::NodeOptions& options_;
  const Authenticator& authenticator_;
  SessionManager& manager_;
  Intake& intake_;
  LiveDelivery& live_;
  const qos::Outbound& outbound_;
  query_layer::Watermarks& watermarks_;
  protocol::Random& random_;
};

}  // namespace plait::broker::query
