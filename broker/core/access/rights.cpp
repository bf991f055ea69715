#include "broker/core/access/rights.hpp"

#include <array>

#include <fmt/ranges.h>

#include "protocol/base/ids.hpp"
#include "protocol/base/text.hpp"
#include "protocol/refusal.hpp"

namespace plait::broker {
namespace {

bool applies_to(const config::Rule& rule, std::string_view user) {
  return std::ranges::any_of(rule.users, [&](const std::string& named) {
    return named == user || (named == config::every_user && user != protocol::anonymous_user);
  });
}

/// A user's name is one plain level, so it can neither widen the pattern nor move it.
std::string pattern_for(const config::Rule& rule, std::string_view user) {
  std::vector<std::string_view> levels;
  for (protocol::Levels walk(rule.pattern); const auto level = walk.next();) {
    levels.push_back(*level == config::user_level ? user : *level);
  }
  return fmt::to_string(fmt::join(levels, "/"));
}

}  // namespace

Rights::Rights(Login login, const config::Access& access)
    : login_(std::move(login)), unrestricted_(!access.enforced()) {
  for (const config::Rule& rule : access.rules) {
    if (!applies_to(rule, login_.user)) continue;
    for (const Action action : rule.actions) {
      const std::string pattern = pattern_for(rule, login_.user);
      grants_.push_back({action, rule.allow, pattern, pattern != rule.pattern});
    }
  }
}

bool Rights::any(Action action, bool allow, Relation holds, std::string_view pattern) const {
  return std::ranges::any_of(grants_, [&](const Grant& grant) {
    return grant.action == action && grant.allow == allow && holds(grant.pattern, pattern);
  });
}

bool Rights::allows(Action action, std::string_view pattern) const {
  if (action == Action::publish && is_reserved(pattern))
    return std::ranges::count(reserved_, pattern) > 0;
  return unrestricted_ || (any(action, true, protocol::covers, pattern) &&
                           !any(action, false, protocol::overlap, pattern));
}

bool Rights::allows_part(Action action, std::string_view pattern) const {
  if (action == Action::publish && is_reserved(pattern))
    return std::ranges::any_of(reserved_, std::bind_front(protocol::matches, pattern));
  return unrestricted_ || (any(action, true, protocol::overlap, pattern) &&
                           !any(action, false, protocol::covers, pattern));
}

bool Rights::owns(std::string_view pattern) const {
  return allows(Action::publish, pattern) && protocol::any_covers(owned(), pattern);
}

std::vector<std::string> Rights::owned() const {
  std::vector<std::string> patterns;
  for (const Grant& grant : grants_) {
    if (grant.personal && grant.allow && grant.action == Action::publish)
      patterns.push_back(grant.pattern);
  }
  return patterns;
}

bool Rights::allows_anywhere(Action action) const {
  return unrestricted_ || std::ranges::any_of(grants_, [&](const Grant& grant) {
           return grant.allow && grant.action == action && allows_part(action, grant.pattern);
         });
}

std::vector<std::string> Rights::rules_on(Action action, bool allow,
                                          std::string_view pattern) const {
  std::vector<std::string> rules;
  if (action == Action::publish && allow && is_reserved(pattern)) {
    std::ranges::copy_if(reserved_, std::back_inserter(rules),
                         std::bind_front(protocol::matches, pattern));
    return rules;
  }
  for (const Grant& grant : grants_) {
    if (grant.action == action && grant.allow == allow && protocol::overlap(grant.pattern, pattern))
      rules.push_back(grant.pattern);
  }
  return rules;
}

std::uint64_t Rights::digest() const {
  std::set<std::string> lines(reserved_.begin(), reserved_.end());
  for (const Grant& grant : grants_)
    lines.insert(
        fmt::format("{} {} {}", fmt::underlying(grant.action), grant.allow, grant.pattern));
  return protocol::stable_hash(
      fmt::format("{}{}", unrestricted_, fmt::join(lines, std::string_view("\0", 1))));
}

std::uint64_t digest_of(const config::Access& access) {
  // A name that no user can have stands for those whom no rule names.
  std::set<std::string> users{std::string(protocol::anonymous_user), "+"};
  for (const config::Rule& rule : access.rules) users.insert(rule.users.begin(), rule.users.end());
  for (const auto& [user, hash] : access.passwords) users.insert(user);
  std::string text = access.anonymous ? "open" : "";
  for (const std::string& user : users) {
    text += fmt::format("/{}/{}/{}", user, access.passwords.contains(user),
                        Rights({user, {}}, access).digest());
  }
  return protocol::stable_hash(text);
}

std::string Rights::denial(Action action, std::string_view pattern) const {
  if (action == Action::publish && is_reserved(pattern)) {
    return fmt::format("{} is reserved: only brokers publish under $SYS, $plait and $rejects",
                       protocol::quote(pattern));
  }
  // In the order of the enumeration.
  constexpr std::array verbs{"publish to", "subscribe to", "administer"};
  return fmt::format(
      "user {} may not {} {}{}", protocol::quote(login_.user),
      verbs.at(static_cast<std::size_t>(action)),
      allows_part(action, pattern) && pattern.find_first_of("+#") != std::string_view::npos
          ? "all of "
          : "",
      protocol::quote(pattern));
}

void Rights::require(Action action, std::string_view pattern) const {
  if (!allows(action, pattern)) {
    throw protocol::Refusal(wire::RefusalCause::not_authorized, denial(action, pattern));
  }
}

}  // namespace plait::broker
