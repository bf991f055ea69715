#include "broker/core/access/authenticator.hpp"

#include "protocol/base/errors.hpp"
#include "protocol/base/text.hpp"

namespace plait::broker {
namespace {

constexpr Duration refusal_log_interval = 200ms;
constexpr Duration refusal_log_burst = 10s;

}  // namespace

std::optional<Authenticator::Verdict> Authenticator::begin(ConnectionId id, std::string_view user,
                                                           ByteView password) {
  const overlay::Connection* connection = connections_.find(id);
  if (connection == nullptr) return Verdict{};
  const overlay::Certificate* certificate = connection->certificate.get();
  const bool certified = certificate != nullptr && !certificate->user.empty();

  if (const auto known = access_.passwords.find(user);
      access_.enforced() && !password.empty() && (known != access_.passwords.end() || !certified)) {
    const std::string hash = known == access_.passwords.end() ? "" : known->second;
    checking_[id] = {std::string(user), hash};
    connections_.set_reading(id, false);
    checks_.push_back({id, std::string(password), hash});
    return std::nullopt;
  }

  Login login{std::string(protocol::anonymous_user), {}};
  try {
    if (certified) {
      protocol::check_user_name(certificate->user);
      login.user = certificate->user;
    }
  } catch (const protocol::InputError& error) {
    if (access_.enforced()) return refuse(id, fmt::format("its certificate: {}", error.what()));
  }
  if (RightsPtr rights = renew(login)) return Verdict{std::move(rights)};
  return refuse(id, "this broker needs a certificate, or a user name and a password");
}

std::optional<Authenticator::Verdict> Authenticator::finish(ConnectionId id, bool verified) {
  const auto checked = checking_.extract(id);
  if (!checked || connections_.find(id) == nullptr) return std::nullopt;
  const Login& login = checked.mapped();
  const bool known = !login.password_hash.empty();
  // The settings may have been reloaded meanwhile.
  if (RightsPtr rights = verified && known ? renew(login) : nullptr) {
    connections_.set_reading(id, true);
    return Verdict{std::move(rights)};
  }
  // An unknown name is not logged: it may be a password typed in the wrong place.
  Verdict verdict = refuse(id, "wrong user name or password",
                           known ? " for " + protocol::quote(login.user) : " for an unknown user");
  verdict.wrong_password = true;
  return verdict;
}

RightsPtr Authenticator::renew(const Login& login) const {
  if (access_.enforced()) {
    if (login.user == protocol::anonymous_user && !access_.anonymous) return nullptr;
    const auto known = access_.passwords.find(login.user);
    if (!login.password_hash.empty() &&
        (known == access_.passwords.end() || known->second != login.password_hash)) {
      return nullptr;
    }
  }
  return std::make_shared<const Rights>(login, access_);
}

bool Authenticator::admit_broker(ConnectionId id, std::string_view name, bool edge) {
  const overlay::Connection& connection = *connections_.find(id);
  const overlay::Certificate* certificate = connection.certificate.get();
  const bool dialled = connection.role == overlay::Role::peer;
  if (certificate != nullptr ? std::ranges::count(certificate->brokers, name) > 0 ||
                                   (edge && !dialled && certificate->edge == name)
                             : dialled || !access_.links_need_certificate) {
    return true;
  }
  const Verdict verdict =
      refuse(id, fmt::format("a link needs {} certificate for the name {}",
                             edge ? "an edge's" : "a broker's", protocol::quote(name)));
  connections_.close(id, wire::CloseCause::not_authorized, verdict.refusal);
  return false;
}

Authenticator::Verdict Authenticator::refuse(ConnectionId id, std::string reason,
                                             std::string_view detail) {
  ++counters_.logins_refused;
  const overlay::Connection& connection = *connections_.find(id);
  log_refusal(connection, reason + std::string(detail), connection.last_heard);
  return {nullptr, std::move(reason)};
}

void Authenticator::log_refusal(const overlay::Connection& connection, std::string_view reason,
                                Instant now) {
  if (logged_until_ >= now + refusal_log_burst) return;
  logged_until_ = std::max(logged_until_, now) + refusal_log_interval;
  effects_.log(overlay::Severity::warning, "refused {}: {}", connection.remote, reason);
}

}  // namespace plait::broker
