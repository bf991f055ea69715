#include <plait/subscription.hpp>

#include "client/core.hpp"

namespace plait {

Subscription::Subscription(std::shared_ptr<client::Core> core, client::MailboxPtr mailbox)
    : core_(std::move(core)), mailbox_(std::move(mailbox)) {}

Subscription& Subscription::operator=(Subscription&& other) noexcept {
  if (this == &other) return *this;
  if (mailbox_) core_->unsubscribe(mailbox_, true);
  mailbox_ = std::move(other.mailbox_);
  core_ = std::move(other.core_);
  return *this;
}

Subscription::~Subscription() {
  if (mailbox_) core_->unsubscribe(mailbox_, true);
}

bool Subscription::wait_confirmed(Duration timeout) const {
  return mailbox_ && core_->wait_confirmed(*mailbox_, timeout);
}

std::vector<std::string> Subscription::unreachable() const {
  return mailbox_ ? core_->unreachable(*mailbox_) : std::vector<std::string>();
}

std::optional<Message> Subscription::next(Duration timeout) {
  return mailbox_ ? core_->pull(*mailbox_, timeout, client::Core::AfterNotice::go_on)
                  : std::nullopt;
}

std::optional<Message> Subscription::poll() {
  return mailbox_ ? core_->pull(*mailbox_, {}, client::Core::AfterNotice::stop) : std::nullopt;
}

int Subscription::descriptor() {
  if (!mailbox_) throw BadInput("a subscription that was never made has no descriptor");
  return core_->descriptor(*mailbox_);
}

std::string Subscription::position() const {
  if (!mailbox_) return {};
  const std::scoped_lock lock(mailbox_->position_mutex);
  return mailbox_->position.text();
}

void Subscription::acknowledge(Duration timeout) {
  if (!mailbox_ || mailbox_->options.name.empty())
    throw BadInput("only a subscription with a name can acknowledge");
  // Messages may come before the confirmation, which says where the other logs start.
  if (mailbox_->active && !wait_confirmed(timeout))
    throw ConnectionError("acknowledge: the subscription is not confirmed");
  core_->request("name acknowledge", {{"name", mailbox_->options.name}, {"position", position()}},
                 timeout);
}

bool Subscription::has_history() const {
  return mailbox_ && core_->has_history(*mailbox_);
}

bool Subscription::durable() const {
  return mailbox_ && core_->durable(*mailbox_);
}

bool Subscription::finished() const {
  return mailbox_ && core_->finished(*mailbox_);
}

bool Subscription::active() const {
  return mailbox_ && mailbox_->active;
}

void Subscription::unsubscribe() {
  if (mailbox_) core_->unsubscribe(mailbox_, false);
}

}  // namespace plait
