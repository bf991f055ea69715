#include "broker/gateways/queue/commands.hpp"

#include <fmt/ranges.h>

#include "protocol/base/text.hpp"
#include "records/report_json.hpp"

namespace plait::broker::queue {
namespace {

using queues::Definition;
using queues::QueueId;

/// How long a report waits for owners to answer, and to have counted their backlogs.
constexpr Duration report_timeout = 2s;

}  // namespace

bool Commands::handle_request(const Caller& caller, const wire::RequestT& request, Now now) {
  if (request.command == "group list") {
    report(caller, select(*caller.rights, request), true, now.steady);
  } else if (request.command == "group show") {
    report(caller, {select_one(*caller.rights, request)}, false, now.steady);
  } else if (request.command == "group rm") {
    remove(caller, select_one(*caller.rights, request), now.wall);
  } else {
    return false;
  }
  return true;
}

std::vector<QueueId> Commands::select(const Rights& rights, const wire::RequestT& request) {
  std::vector<QueueId> selected;
  for (const auto& [queue, definition] : catalog_.all()) {
    const std::string& pattern = definition.pattern;
    if (catalog_.serves(queue) &&
        find_argument(request, "name").value_or(definition.group) == definition.group &&
        find_argument(request, "pattern").value_or(pattern) == pattern &&
        (rights.allows(Action::subscribe, pattern) || rights.allows(Action::admin, pattern)))
      selected.push_back(queue);
  }
  std::ranges::sort(selected, {}, [&](QueueId queue) {
    return std::tie(catalog_.find(queue)->group, catalog_.find(queue)->pattern);
  });
  return selected;
}

QueueId Commands::select_one(const Rights& rights, const wire::RequestT& request) {
  const std::string name = protocol::quote(argument(request, "name"));
  const std::vector<QueueId> selected = select(rights, request);
  if (selected.size() == 1) return selected.front();
  if (selected.empty()) {
    const std::optional<std::string_view> pattern = find_argument(request, "pattern");
    throw protocol::InputError(fmt::format("there is no work queue called {}{}", name,
                                           pattern ? " on " + protocol::quote(*pattern) : ""));
  }
  std::vector<std::string> patterns;
  patterns.reserve(selected.size());
  for (const QueueId queue : selected)
    patterns.push_back(protocol::quote(catalog_.find(queue)->pattern));
  throw protocol::InputError(fmt::format("{} has a work queue on each of {}; give the pattern too",
                                         name, fmt::join(patterns, ", ")));
}

qos::Instance Commands::server_of(QueueId queue, Instant now) const {
  const qos::Assignment* assignment = ownership_.find(queues::key_of(queue));
  if (assignment == nullptr) return {};
  const qos::Instance server = queues::server_of(*assignment, membership_, logs_, now);
  return membership_.up(server) ? server : qos::Instance();
}

boost::json::object Commands::describe(QueueId queue, const boost::json::object& reports,
                                       Instant now) {
  const Definition& definition = *catalog_.find(queue);
  const qos::Assignment* assignment = ownership_.find(queues::key_of(queue));
  const boost::json::value* report = reports.if_contains(text_of(queue));
  const qos::Instance server = server_of(queue, now);
  const bool served = server != qos::Instance();
  const bool has_backup = assignment != nullptr && assignment->backup != qos::Instance() &&
                          assignment->backup != server;
  boost::json::object description{
      {"name", definition.group},
      {"pattern", definition.pattern},
      {"state", report != nullptr ? "running"
                : served          ? "starting"
                                  : "unreachable"},
      {"owner",
       records::text_or_null(served                  ? membership_.name_of(server)
                             : assignment != nullptr ? membership_.name_of_owner(*assignment)
                                                     : "")},
      {"backup", records::text_or_null(has_backup ? membership_.name_of(assignment->backup) : "")}};
  std::set<std::string_view> absent;
  for (const auto& [id, log] : logs_.logs()) {
    const auto is_there = [&](const std::string& holder) { return logs_.reachable(holder); };
    if ((log.used || log.open()) && !log.holders.empty() &&
        protocol::overlap(log.pattern, definition.pattern) &&
        std::ranges::none_of(log.holders, is_there))
      absent.insert(log.origin);
  }
  description["unreachable"] = boost::json::array(absent.begin(), absent.end());
  if (report != nullptr && report->is_object())
    description.insert(report->get_object().begin(), report->get_object().end());
  return description;
}

void Commands::report(const Caller& caller, std::vector<QueueId> queues, bool as_array,
                      Instant now) {
  inquiries_.check_room();
  membership_.advance(now);
  std::map<BrokerId, std::vector<QueueId>> expected;
  std::set<BrokerId> owners;
  for (const QueueId queue : queues) {
    const qos::Assignment* assignment = ownership_.find(queues::key_of(queue));
    if (assignment == nullptr) continue;
    // A broker that has just started again is about to take its queues back.
    const qos::Instance server = server_of(queue, now);
    const BrokerId owner = (server != qos::Instance() ? server : assignment->owner).broker();
    owners.insert(owner);
    expected[owner].push_back(queue);
  }
  // A count that takes too long is reported as far as it has come.
  const auto latest = std::make_shared<boost::json::object>();
  const auto counted = [latest, expected](BrokerId host, const boost::json::object& reports) {
    for (const auto& [id, each] : reports) (*latest)[id] = each;
    return expected.contains(host) && std::ranges::all_of(expected.at(host), [&](QueueId queue) {
             const boost::json::value* each = reports.if_contains(text_of(queue));
             const boost::json::value* counting =
                 each != nullptr ? each->get_object().if_contains("counting") : nullptr;
             return counting != nullptr && *counting == false;
           });
  };
  const auto conclude = [this, caller, latest, as_array, queues = std::move(queues)](
                            const boost::json::object& /*reports*/, Now then) {
    boost::json::array all;
    for (const QueueId queue : queues) {
      if (catalog_.find(queue) != nullptr) all.emplace_back(describe(queue, *latest, then.steady));
    }
    if (!as_array && all.empty()) return caller.reply(Outcome::failed, "it has just been removed");
    caller.reply(Outcome::done,
                 as_array ? records::json_text(all) : records::json_text(all.front()));
  };
  inquiries_.ask({std::move(owners), {.queues = true}, report_timeout, counted, conclude}, now);
}

void Commands::remove(const Caller& caller, QueueId queue, WallTime now) {
  const Definition definition = *catalog_.find(queue);
  caller.rights->require(Action::admin, definition.pattern);
  const GroupId group = protocol::group_id(definition.group, definition.pattern);
  for (; queue != QueueId::none; queue = catalog_.of(group)) catalog_.erase(queue, now);
  caller.reply_once_saved(metadata_, "{}");
}

}  // namespace plait::broker::queue
