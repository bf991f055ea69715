#include <plait/subscription.hpp>

#include "client/core.hpp"

namespace plait {

Subscription::Subscription(std::shared_ptr<client::Core> core, client::MailboxPtr mailbox)
    : core_(std::move(core)), mailbox_(std::move(mailbox)) {}

Subscription& Subscription::operator=(Subscription&& other) noexcept {
  if (this == &other) return *this;
  unsubscribe();
  mailbox_ = std::move(other.mailbox_);
  core_ = std::move(other.core_);
  return *this;
}

Subscription::~Subscription() {
  unsubscribe();
}

bool Subscription::wait_confirmed(Duration timeout) const {
  return mailbox_ && core_->wait_confirmed(*mailbox_, timeout);
}

std::vector<std::string> Subscription::unreachable() const {
  return mailbox_ ? core_->unreachable(*mailbox_) : std::vector<std::string>();
}

std::optional<Message> Subscription::next(Duration timeout) {
  return mailbox_ ? core_->pull(*mailbox_, timeout) : std::nullopt;
}

bool Subscription::active() const {
  return mailbox_ && mailbox_->active;
}

void Subscription::unsubscribe() {
  if (mailbox_) core_->unsubscribe(mailbox_);
}

}  // namespace plait
