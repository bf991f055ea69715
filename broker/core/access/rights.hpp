// What one user may do, worked out from the rules at login and again at each reload. Whatever no
// rule allows is denied, and a rule that denies wins.
#pragma once

#include <memory>

#include "config/access.hpp"
#include "protocol/topic.hpp"

namespace plait::broker {

using config::Action;

/// Only brokers publish under $SYS, $plait and $rejects. No rule lets a client do so, so a
/// subscriber can believe what it reads there.
inline bool is_reserved(std::string_view topic) {
  if (!topic.starts_with('$')) return false;
  const std::string_view first_level = topic.substr(0, topic.find('/'));
  // A Mosquitto bridge says there whether it is up, also by its will, and could not connect
  // otherwise.
  return first_level == "$plait" || first_level == "$rejects" ||
         (first_level == "$SYS" && !protocol::covers("$SYS/broker/connection/+/state", topic));
}

/// Who a client has proved to be.
struct Login {
  std::string user;
  /// Empty unless it logged in with a password.
  std::string password_hash;
};

class Rights {
 public:
  Rights(Login login, const config::Access& access);

  [[nodiscard]] const Login& login() const { return login_; }
  /// No access rule binds this user. Reserved topics are still closed to it.
  [[nodiscard]] bool unrestricted() const { return unrestricted_; }

  /// On a topic, or on every topic of a pattern.
  [[nodiscard]] bool allows(Action action, std::string_view pattern) const;
  /// On some topic of the pattern.
  [[nodiscard]] bool allows_part(Action action, std::string_view pattern) const;
  /// A rule with the user's name in its pattern lets it publish on all of those topics.
  [[nodiscard]] bool owns(std::string_view pattern) const;
  /// The patterns of those rules.
  [[nodiscard]] std::vector<std::string> owned() const;
  [[nodiscard]] bool allows_anywhere(Action action) const;
  /// The patterns of the rules that allow, or else deny, the action on some topic of the pattern.
  [[nodiscard]] std::vector<std::string> rules_on(Action action, bool allow,
                                                  std::string_view pattern) const;

  /// For an edge, which publishes the rejects of the core's queries that it runs.
  void allow_reserved(std::string topic) { reserved_.push_back(std::move(topic)); }

  /// Equal for equal grants, in whatever order the rules give them.
  [[nodiscard]] std::uint64_t digest() const;

  /// The printable reason for refusing that action.
  [[nodiscard]] std::string denial(Action action, std::string_view pattern) const;
  /// Throws Refusal unless it `allows`.
  void require(Action action, std::string_view pattern) const;

 private:
  struct Grant {
    Action action;
    bool allow;
    std::string pattern;
    bool personal;
  };
  using Relation = bool (*)(std::string_view rule, std::string_view asked);

  [[nodiscard]] bool any(Action action, bool allow, Relation holds, std::string_view pattern) const;

  Login login_;
  bool unrestricted_;
  std::vector<Grant> grants_;
  std::vector<std::string> reserved_;
};

/// A digest of all users' rights, and of who may log in.
std::uint64_t digest_of(const config::Access& access);

using RightsPtr = std::shared_ptr<const Rights>;

}  // namespace plait::broker
