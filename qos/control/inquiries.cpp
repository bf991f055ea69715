#include "qos/control/inquiries.hpp"

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

#include "protocol/refusal.hpp"

namespace plait::qos {
namespace {

constexpr std::size_t max_inquiries = 1024;
constexpr Request::Timeout small_report{2, {10ms, 10ms}};
/// A survey, or a report on all that a host has, is larger and takes longer to make.
constexpr Request::Timeout large_report{2, {500ms, 500ms}};

}  // namespace

void Inquiries::check_room() const {
  if (open_.size() < max_inquiries) return;
  throw protocol::Refusal(
      wire::RefusalCause::limit,
      fmt::format("{} commands already wait here for other brokers; try again", max_inquiries));
}

void Inquiries::ask(Question question, Instant now) {
  const Instant deadline = now + question.timeout;
  const std::uint64_t request_id = question.asked.request_id = random_.next();
  const bool large =
      question.asked.name.empty() || question.asked.survey || !question.asked.overrides.empty();
  open_.emplace(request_id, Open{std::move(question), deadline,
                                 Request(large ? large_report : small_report, now)});
}

void Inquiries::handle_query(const wire::RoutedT& routed, const wire::HostQueryT& query,
                             Instant now) {
  overlay_.links().send_note(
      overlay::way_back(routed),
      wire::HostAnswerT{.request_id = query.request_id,
                        .reports = boost::json::serialize(reporter_(query, now))});
}

void Inquiries::handle_answer(BrokerId from, const wire::HostAnswerT& answer) {
  const auto open = open_.find(answer.request_id);
  if (open == open_.end()) return;
  boost::json::error_code error;
  const boost::json::value reports = boost::json::parse(answer.reports, error);
  const auto is_object = [](const boost::json::key_value_pair& member) {
    return member.value().is_object();
  };
  if (!reports.is_object() || !std::ranges::all_of(reports.get_object(), is_object)) {
    throw protocol::WireError("a report is malformed");
  }
  take(open->second, from, reports.get_object());
}

void Inquiries::take(Open& open, BrokerId host, const boost::json::object& reports) {
  if (!open.question.content(host, reports) || open.question.hosts.erase(host) == 0) return;
  for (const auto& [name, report] : reports) open.reports[name] = report;
}

void Inquiries::send(Open& open, Instant now) {
  for (const BrokerId host : open.question.hosts)
    overlay_.links().send_note(router_.note_path(host), open.question.asked);
  open.request.handle_sent(router_.farthest(open.question.hosts), now);
}

void Inquiries::advance(Now now) {
  const BrokerId self = overlay_.self().id;
  for (auto at = open_.begin(); at != open_.end();) {
    Open& open = at->second;
    std::set<BrokerId>& hosts = open.question.hosts;
    if (hosts.contains(self)) take(open, self, reporter_(open.question.asked, now.steady));
    std::erase_if(hosts, [&](BrokerId host) { return !overlay_.link_state().reachable(host); });
    if (hosts.empty() || now.steady >= open.deadline) {
      open.question.conclude(open.reports, now);
      at = open_.erase(at);
      continue;
    }
    if (open.request.due(now.steady)) send(open, now.steady);
    ++at;
  }
}

Instant Inquiries::next_deadline() const {
  Instant deadline = never;
  for (const auto& [request_id, open] : open_)
    deadline = std::min({deadline, open.deadline, open.request.next_deadline()});
  return deadline;
}

}  // namespace plait::qos
