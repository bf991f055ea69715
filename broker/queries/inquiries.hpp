// Asks the brokers that host queries how those are doing, and answers such questions. A note may be
// lost, so a question is repeated until the asker is content or its time is up.
#pragma once

#include <functional>

#include "broker/queries/units/residents.hpp"

namespace plait::broker::queries {

class Inquiries {
 public:
  struct Question {
    std::set<BrokerId> hosts;
    /// Empty for every query.
    std::string name;
    Duration patience;
    /// Whether a host's reports settle the matter for that host.
    std::function<bool(const boost::json::object&)> content;
    /// Called once, with the reports of the hosts that did.
    std::function<void(const boost::json::object&, Now)> conclude;
  };

  Inquiries(const Services& services, const Residents& residents)
      : services_(services), residents_(residents) {}

  /// Throws Refusal if too many are open.
  void check_room() const;
  void ask(Question question, Instant now);
  void handle_note(const wire::RoutedT& routed, Instant now);

  /// Call after the queries have had their turn.
  void advance(Now now);
  [[nodiscard]] Instant next_deadline() const;

 private:
  struct Open {
    Question question;
    Instant deadline;
    Instant ask_at;
    boost::json::object reports{};
  };

  static void take(Open& open, BrokerId host, const boost::json::object& reports);
  void send(std::uint64_t ticket, Open& open, Instant now);

  const Services& services_;
  const Residents& residents_;
  std::map<std::uint64_t, Open> open_;
};

}  // namespace plait::broker::queries
