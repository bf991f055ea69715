#include "broker/queries/inquiries.hpp"

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

#include "protocol/refusal.hpp"

namespace plait::broker::queries {
namespace {

constexpr std::size_t max_inquiries = 1024;
/// Besides the round trip. A report on every query is larger, and takes longer to make.
constexpr Duration repeat_after = 10ms;
constexpr Duration repeat_all_after = 500ms;

}  // namespace

void Inquiries::check_room() const {
  if (open_.size() < max_inquiries) return;
  throw protocol::Refusal(
      wire::RefusalCause::limit,
      fmt::format("{} commands on queries already wait here; try again", max_inquiries));
}

void Inquiries::ask(Question question, Instant now) {
  const Instant deadline = now + question.patience;
  open_.emplace(services_.random.next(), Open{std::move(question), deadline, now});
}

void Inquiries::handle_note(const wire::RoutedT& routed, Instant now) {
  if (const wire::HostQueryT* query = routed.note.AsHostQuery()) {
    services_.overlay.links().send_note(
        overlay::way_back(routed),
        wire::HostAnswerT{.ticket = query->ticket,
                          .reports = boost::json::serialize(residents_.reports(query->name, now))});
    return;
  }
  const wire::HostAnswerT& answer = *routed.note.AsHostAnswer();
  const auto open = open_.find(answer.ticket);
  if (open == open_.end()) return;
  boost::json::error_code error;
  const boost::json::value reports = boost::json::parse(answer.reports, error);
  const auto is_object = [](const boost::json::key_value_pair& member) {
    return member.value().is_object();
  };
  if (!reports.is_object() || !std::ranges::all_of(reports.get_object(), is_object)) {
    throw protocol::WireError("a report on queries is malformed");
  }
  take(open->second, routed.path.front(), reports.get_object());
}

void Inquiries::take(Open& open, BrokerId host, const boost::json::object& reports) {
  if (!open.question.content(reports) || open.question.hosts.erase(host) == 0) return;
  for (const auto& [name, report] : reports) open.reports[name] = report;
}

void Inquiries::send(std::uint64_t ticket, Open& open, Instant now) {
  Duration round_trip{};
  for (const BrokerId host : open.question.hosts) {
    round_trip = std::max(round_trip, 2 * services_.router.latency_to(host));
    services_.overlay.links().send_note(
        services_.router.note_path(host),
        wire::HostQueryT{.ticket = ticket, .name = open.question.name});
  }
  open.ask_at = now + round_trip + (open.question.name.empty() ? repeat_all_after : repeat_after);
}

void Inquiries::advance(Now now) {
  const BrokerId self = services_.overlay.self().id;
  for (auto at = open_.begin(); at != open_.end();) {
    auto& [ticket, open] = *at;
    std::set<BrokerId>& hosts = open.question.hosts;
    if (hosts.contains(self)) take(open, self, residents_.reports(open.question.name, now.steady));
    std::erase_if(hosts,
                  [&](BrokerId host) { return !services_.overlay.roster().reachable(host); });
    if (hosts.empty() || now.steady >= open.deadline) {
      open.question.conclude(open.reports, now);
      at = open_.erase(at);
      continue;
    }
    if (now.steady >= open.ask_at) send(ticket, open, now.steady);
    ++at;
  }
}

Instant Inquiries::next_deadline() const {
  Instant deadline = never;
  for (const auto& [ticket, open] : open_)
    deadline = std::min({deadline, open.deadline, open.ask_at});
  return deadline;
}

}  // namespace plait::broker::queries
