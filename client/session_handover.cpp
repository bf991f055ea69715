// How a session follows an invitation to another broker. docs/wire-format.md has the conversation.

#include "client/session.hpp"
#include "protocol/base/text.hpp"

namespace plait::client {

void Session::handle_invite(wire::InviteT invite) {
  if (handover_) abort_handover("another invitation has come");
  handover_.emplace(invite.passport.ticket(), subscriber_.changes());
  if (!hello_.movable || !subscriber_.settled())
    return abort_handover("its subscriptions are changing");
  try {
    events_.emplace_back(Invited{protocol::Address::parse(invite.address)});
  } catch (const protocol::InputError& error) {
    return abort_handover(error.what());
  }
  handover_->scout.emplace(hello_, std::move(invite), subscriber_.copies(), last_heard_);
}

void Session::abort_handover(const std::string& reason) {
  const Handover& handover = handover_.value();
  if (connected() && !handover.leaving) {
    protocol::append_frame(
        urgent_,
        wire::TransferT{.step = wire::Step::stay, .ticket = handover.ticket, .reason = reason});
  }
  events_.emplace_back(Stayed{});
  handover_.reset();
}

void Session::advance_handover(Instant now) {
  if (fallback_ && fallback_->changes != subscriber_.changes()) fallback_.reset();
  if (handover_ && handover_->cut_at != never) {
    if (!subscriber_.holds_group_messages()) return move_on();
    if (now >= handover_->deadline()) handle_closed("it is still busy with messages of a group");
    return;
  }
  if (!handover_ || handover_->leaving) return;
  const Scout& scout = handover_->scout.value();
  if (!scout.failure().empty()) return abort_handover(scout.failure());
  if (handover_->changes != subscriber_.changes())
    return abort_handover("its subscriptions are changing");
  const auto is_written = [](const auto& request) { return request.second.empty(); };
  if (scout.ready() && !publisher_.in_flight() && !subscriber_.holds_group_messages() &&
      std::ranges::none_of(requests_, is_written)) {
    handover_->leaving = true;
    protocol::append_frame(urgent_, wire::TransferT{.step = wire::Step::leave,
                                                    .ticket = handover_->ticket,
                                                    .sequence = publisher_.next_to_write()});
  } else if (now >= handover_->deadline()) {
    if (!scout.ready()) return abort_handover("the next broker did not answer");
    abort_handover(publisher_.in_flight()
                       ? "its publishes are not acknowledged"
                       : "it is busy with a request, or with messages of a group");
  }
}

void Session::handle_transfer(const wire::TransferT& transfer) {
  const bool current = handover_ && handover_->ticket == transfer.ticket;
  if (transfer.step == wire::Step::cut || transfer.step == wire::Step::bridged)
    subscriber_.handle_seam(transfer);
  if (transfer.step == wire::Step::settled) {
    fallback_.reset();
    protocol::append_frame(urgent_, transfer);
  }
  if (current && transfer.step == wire::Step::stay) abort_handover({});
  if (current && transfer.step == wire::Step::cut) {
    handover_->cut = transfer;
    handover_->cut_at = last_heard_;
  }
}

void Session::move_on() {
  Handover& handover = handover_.value();
  Scout& scout = handover.scout.value();
  // Resuming the session here takes it up where it was cut.
  if (!scout.ready() || !scout.failure().empty() || handover.changes != subscriber_.changes())
    return handle_closed("its hand-over to another broker broke off");

  fallback_ = {broker_, hello_.incarnation, subscriber_.received(), handover.changes};
  const wire::WelcomeT& welcome = scout.welcome.value();
  broker_ = protocol::printable(welcome.broker);
  hello_.incarnation = welcome.incarnation;
  reader_ = std::move(scout.reader);
  subscriber_.switch_session(0);
  urgent_ = protocol::encode_frame(wire::TransferT{.step = wire::Step::go,
                                                   .ticket = handover.ticket,
                                                   .sequence = publisher_.next_to_write(),
                                                   .epoch_first = handover.cut.epoch_first,
                                                   .epoch_age_us = handover.cut.epoch_age_us});
  std::vector<std::string> lanes = std::move(scout.lanes);
  handover_.reset();
  events_.emplace_back(Connected{broker_, true, true});
  try {
    publisher_.handle_lanes(std::move(lanes));
  } catch (const protocol::WireError& error) {
    handle_closed(error.what());
  }
}

bool Session::fall_back() {
  if (handover_) abort_handover({});
  const std::optional<Fallback> last = std::exchange(fallback_, {});
  if (!last || last->changes != subscriber_.changes()) return false;
  broker_ = last->broker;
  hello_.incarnation = last->incarnation;
  hello_.fell_back = true;
  close_reason_.clear();
  subscriber_.switch_session(last->received);
  return true;
}

}  // namespace plait::client
