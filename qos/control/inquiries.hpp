// Scatter-gather: asks other brokers for reports, and answers such questions. A note may be lost,
// so a question is repeated until its answers suffice or it times out.
#pragma once

#include <functional>
#include <set>

#include <boost/json/object.hpp>

#include "overlay/overlay.hpp"
#include "qos/control/request.hpp"
#include "routing/paths/router.hpp"

namespace plait::qos {

class Inquiries {
 public:
  struct Question {
    std::set<BrokerId> hosts;
    wire::HostQueryT asked;
    Duration timeout;
    /// Whether a host's reports settle the matter for that host.
    std::function<bool(BrokerId host, const boost::json::object&)> content;
    /// Called once, with the reports that `content` accepted.
    std::function<void(const boost::json::object&, Now)> conclude;
  };

  static bool any_answer(BrokerId /*host*/, const boost::json::object& /*reports*/) { return true; }

  /// Gives this broker's reports. Throws WireError.
  using Reporter = std::function<boost::json::object(const wire::HostQueryT&, Instant)>;

  Inquiries(overlay::Overlay& overlay, routing::Router& router, protocol::Random& random,
            Reporter reporter)
      : overlay_(overlay), router_(router), random_(random), reporter_(std::move(reporter)) {}

  /// Throws Refusal if too many are open.
  void check_room() const;
  void ask(Question question, Instant now);
  /// Each throws WireError.
  void handle_query(const wire::RoutedT& routed, const wire::HostQueryT& query, Instant now);
  void handle_answer(BrokerId from, const wire::HostAnswerT& answer);

  void advance(Now now);
  [[nodiscard]] Instant next_deadline() const;

 private:
  struct Open {
    Question question;
    Instant deadline;
    Request request;
    boost::json::object reports{};
  };

  static void take(Open& open, BrokerId host, const boost::json::object& reports);
  void send(Open& open, Instant now);

  overlay::Overlay& overlay_;
  routing::Router& router_;
  protocol::Random& random_;
  Reporter reporter_;
  std::map<std::uint64_t, Open> open_;
};

}  // namespace plait::qos
