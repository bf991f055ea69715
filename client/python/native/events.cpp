#include "events.hpp"

#include <cstdio>
#include <system_error>
#include <utility>

#include <sys/eventfd.h>
#include <unistd.h>

namespace plait::python {
namespace {

bool is_report(const Event& event) {
  return std::holds_alternative<ConnectionChange>(event) || std::holds_alternative<Failure>(event);
}

}  // namespace

ConnectionChange::ConnectionChange(const plait_connection& connection)
    : connected(connection.connected),
      resumed(connection.resumed),
      handed_over(connection.handed_over),
      address(connection.address),
      broker(connection.broker),
      reason(connection.reason) {}

Events::Events() : descriptor_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (descriptor_ < 0) throw std::system_error(errno, std::generic_category(), "eventfd");
}

Events::~Events() {
  print_failures();
  close(descriptor_);
}

void Events::post(Event event) {
  const std::scoped_lock lock(mutex_);
  if (is_report(event)) {
    if (reports_ == max_reports) {
      ++dropped_;
      return;
    }
    ++reports_;
  }
  if (queue_.empty()) eventfd_write(descriptor_, 1);
  queue_.push_back(std::move(event));
}

std::optional<Event> Events::take() {
  const std::scoped_lock lock(mutex_);
  if (queue_.empty()) return std::nullopt;
  if (dropped_ > 0 && reports_ <= max_reports / 2) {
    return Failure{PLAIT_OTHER_ERROR, "a slow handler cost " +
                                          std::to_string(std::exchange(dropped_, 0)) +
                                          " connection events and errors"};
  }
  Event event = std::move(queue_.front());
  queue_.pop_front();
  if (is_report(event)) --reports_;
  if (eventfd_t count = 0; queue_.empty()) eventfd_read(descriptor_, &count);
  return event;
}

void Events::print_failures() {
  while (const std::optional<Event> event = take()) {
    if (const auto* failure = std::get_if<Failure>(&*event))
      std::fprintf(stderr, "plait: %s\n", failure->cause.c_str());
    if (const auto* done = std::get_if<Completion>(&*event); done && !done->refusal.empty())
      std::fprintf(stderr, "plait: a message was refused: %s\n", done->refusal.c_str());
  }
}

Outcome outcome_of(plait_status status) {
  return {status, status == PLAIT_OK ? "" : plait_last_error()};
}

void Call::finish(Outcome outcome) {
  const std::scoped_lock lock(mutex_);
  outcome_ = std::move(outcome);
  finished_.notify_all();
  announce();
}

bool Call::wait(std::chrono::nanoseconds timeout) {
  std::unique_lock lock(mutex_);
  return finished_.wait_for(lock, timeout, [&] { return outcome_.has_value(); });
}

void Call::watch(std::uint64_t token) {
  const std::scoped_lock lock(mutex_);
  token_ = token;
  announce();
}

Outcome* Call::outcome() {
  const std::scoped_lock lock(mutex_);
  return outcome_ ? &*outcome_ : nullptr;
}

void Call::announce() {
  if (!outcome_ || !token_) return;
  events_->post(Completion{*token_, outcome_->status == PLAIT_REFUSED ? outcome_->text : ""});
}

}  // namespace plait::python
