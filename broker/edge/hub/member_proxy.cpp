#include "broker/edge/hub/member_proxy.hpp"

#include "protocol/base/text.hpp"
#include "protocol/wire/header_check.hpp"
#include "protocol/wire/packing.hpp"

namespace plait::broker::edge {
namespace {

constexpr std::size_t max_guests = 1000;
constexpr Duration seat_review = 250ms;

control::AboutQueueT label_of(const control::AboutQueueT& about) {
  return {.queue = about.queue, .term = about.term, .member = about.member, .round = about.round};
}

}  // namespace

void MemberProxy::handle(ByteView packed, Now now) {
  control::AboutQueueT about = protocol::unpack_checked<control::AboutQueueT>(Bytes(packed));
  link_.spend(2us + (10ns * static_cast<int>(packed.size())));
  const control::QueueNews type = about.content.type;
  if (type == control::QueueNews::Enrol) return enrol(about, now);
  if (type != control::QueueNews::MemberReport && type != control::QueueNews::Leave)
    throw protocol::WireError("an edge speaks only for members of work queues");
  const auto guest = guests_.find(about.member);
  if (guest == guests_.end() || guest->second.label.round != about.round) {
    if (type != control::QueueNews::Leave) withdraw(about, {});
  } else if (type == control::QueueNews::Leave) {
    dismiss(guest);
  } else {
    to_owner(guest->second, std::move(about.content));
  }
}

void MemberProxy::enrol(control::AboutQueueT& about, Now now) {
  control::EnrolT& enrol = *about.content.AsEnrol();
  auto guest = guests_.find(about.member);
  if (guest != guests_.end() && guest->second.label.round != about.round) {
    dismiss(guest);
    guest = guests_.end();
  }
  link_.spend(100us + (100ns * static_cast<int>(enrol.filter.size())));
  if (guest == guests_.end()) {
    queues::Members::Seat seat;
    try {
      protocol::check_pattern(enrol.pattern);
      session_.rights->require(Action::subscribe, enrol.pattern);
      if (!enrol.from.empty()) protocol::Position::parse(enrol.from);
      if (guests_.size() >= max_guests)
        throw protocol::InputError(
            fmt::format("an edge has at most {} members of work queues", max_guests));
      seat = members_.seat_for({.group = enrol.group, .pattern = enrol.pattern, .from = enrol.from},
                               now);
    } catch (const protocol::InputError& error) {
      return withdraw(about, fmt::format("at the hub, {}", error.what()));
    }
    // A topic that is durable only at the edge has no queue here, so no job will come.
    if (seat.queue == queues::QueueId::none) {
      about.content.Set(control::AdmittedT{});
    } else if (seat.server == qos::Instance()) {
      return;
    }
    const auto channel = [this, label = label_of(about)](control::AboutQueueT& news) {
      control::AboutQueueT relabelled = label;
      relabelled.content = std::move(news.content);
      to_edge(std::move(relabelled));
    };
    guest =
        guests_.emplace(about.member, Guest{label_of(about), {}, seat, members_.add_guest(channel)})
            .first;
    if (seat.queue == queues::QueueId::none) return to_edge(std::move(about));
    guest->second.pattern = enrol.pattern;
  }
  control::QueueNewsUnion news;
  news.Set(control::EnrolT{
      .filter = std::move(enrol.filter),
      .name = fmt::format("{} at {}", protocol::printable(enrol.name), link_.name)});
  to_owner(guest->second, std::move(news));
}

void MemberProxy::to_owner(const Guest& guest, control::QueueNewsUnion news) {
  if (guest.seat.server == qos::Instance()) return;
  stream_.send(guest.seat.server,
               control::AboutQueueT{.queue = static_cast<std::uint64_t>(guest.seat.queue),
                                    .term = guest.seat.term,
                                    .member = guest.number,
                                    .content = std::move(news)});
}

void MemberProxy::to_edge(control::AboutQueueT about) {
  if (link_.queued_bytes() < edge_link_queue)
    return link_.send_bulk(wire::QueueMessageT{}, protocol::pack(about));
  // The link's queue would drop it, so the member starts over.
  if (const auto guest = guests_.find(about.member); guest != guests_.end())
    guest->second.overrun = true;
}

void MemberProxy::withdraw(const control::AboutQueueT& label, std::string refusal) {
  control::AboutQueueT about = label_of(label);
  about.content.Set(control::WithdrawnT{.refusal = std::move(refusal)});
  // It goes ahead of any jobs, which the edge then gives back.
  link_.send(wire::QueueMessageT{}, protocol::pack(about));
}

MemberProxy::Guests::iterator MemberProxy::dismiss(Guests::iterator guest) {
  control::QueueNewsUnion leave;
  leave.Set(control::LeaveT{});
  to_owner(guest->second, std::move(leave));
  members_.remove_guest(guest->second.number);
  return guests_.erase(guest);
}

void MemberProxy::clear() {
  while (!guests_.empty()) dismiss(guests_.begin());
}

void MemberProxy::advance(Instant now) {
  if (now < next_deadline()) return;
  review_at_ = now + seat_review;
  for (auto at = guests_.begin(); at != guests_.end();) {
    const Guest& guest = at->second;
    const bool seated = guest.seat.queue == queues::QueueId::none ||
                        (members_.seat_of(guest.seat.queue, now) == guest.seat &&
                         session_.rights->allows(Action::subscribe, guest.pattern));
    if (seated && !guest.overrun) {
      ++at;
      continue;
    }
    withdraw(guest.label, {});
    at = dismiss(at);
  }
}

}  // namespace plait::broker::edge
