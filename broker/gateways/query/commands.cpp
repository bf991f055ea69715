#include "broker/gateways/query/commands.hpp"

#include <boost/json/value_from.hpp>
#include <fmt/ranges.h>

#include "broker/gateways/query/edge_placement.hpp"
#include "protocol/base/text.hpp"
#include "protocol/topic.hpp"
#include "query_layer/cluster/description.hpp"
#include "query_layer/cluster/host.hpp"
#include "records/report_json.hpp"

namespace plait::broker::query {
namespace {

using query_layer::Definition;

/// Both are shorter than the SDK's timeout for a command.
constexpr Duration start_timeout = 8s;
constexpr Duration report_timeout = 2s;

bool may_manage(const Rights& rights, const Definition& definition) {
  return rights.login().user == definition.user || rights.allows(Action::admin, definition.into);
}

/// What a description shows of the input is only for those who may read that.
boost::json::object censored(boost::json::object description, const Rights& rights,
                             const Definition& definition) {
  const auto may_read = [&](const std::string& source) {
    return rights.allows(Action::subscribe, source);
  };
  if (!std::ranges::all_of(definition.sources, may_read)) {
    description["unknown_fields"].emplace_array();
    description["unreadable_payloads"] = nullptr;
  }
  return description;
}

bool is_repeat(const Definition& a, const Definition& b) {
  const auto essence = [](const Definition& of) {
    return std::tie(of.sql, of.into, of.time, of.user, of.from);
  };
  return essence(a) == essence(b);
}

std::string text_in(const boost::json::object& description, std::string_view name) {
  const boost::json::value& member = description.at(name);
  return member.is_string() ? std::string(member.get_string()) : "";
}

bool has_begun(const boost::json::key_value_pair& report) {
  const boost::json::value* state = report.value().get_object().if_contains("state");
  return state != nullptr && *state != "starting" && *state != "recovering";
}

/// What the hub that serves an edge says of it; null if none does.
const boost::json::object* served_edge(const boost::json::object& reports) {
  for (const auto& [hub, report] : reports) {
    const boost::json::value* state = report.get_object().if_contains("state");
    if (state != nullptr && *state == "serving") return &report.get_object();
  }
  return nullptr;
}

bool says(const boost::json::object& report, std::string_view flag) {
  return report.contains(flag) && report.at(flag) == true;
}

}  // namespace

bool Commands::handle_request(const Caller& caller, const wire::RequestT& request, Now now) {
  if (!request.command.starts_with("query ")) return false;
  membership_.advance(now.steady);
  inquiries_.check_room();
  if (request.command == "query create") {
    create(caller, request, now);
  } else if (request.command == "query drop") {
    drop(caller, std::string(argument(request, "name")), now);
  } else if (request.command == "query list") {
    list(caller, now.steady);
  } else if (request.command == "query explain") {
    explain(caller, request);
  } else {
    return false;
  }
  return true;
}

Definition Commands::define(const RightsPtr& login, const wire::RequestT& request) {
  const Rights& rights = *login;
  const std::string self = membership_.name_of(membership_.self());
  Definition definition{.id = random_.next() >> 1U,
                        .sql = std::string(argument(request, "sql")),
                        .into = std::string(argument(request, "into")),
                        .on = std::string(find_argument(request, "on").value_or("")),
                        .user = rights.login().user,
                        .password_at = rights.login().password_hash.empty() ? "" : self};
  for (const auto& [name, wait] : {std::pair("lateness", &definition.time.lateness),
                                   {"idle", &definition.time.idle},
                                   {"corrections", &definition.time.corrections}}) {
    if (const auto text = find_argument(request, name))
      *wait = query_layer::check_wait(protocol::parse_duration(*text));
  }
  if (const auto from = find_argument(request, "from"))
    definition.from = protocol::Position::parse(*from).text();
  protocol::check_topic(definition.into);
  const query_layer::StepPtr plan = query_layer::plan_query(definition.sql);
  query_layer::refuse_feedback(*plan, definition.sql, definition.into);
  require_sources(*client_.account_for(login), *plan);
  rights.require(Action::publish, definition.into);
  for (const query_layer::Scan* scan : query_layer::scans_of(*plan))
    definition.sources.push_back(scan->pattern);
  return definition;
}

qos::Assignment Commands::first_assignment(const Definition& definition, Instant now) const {
  overlay::LinkStateDatabase& link_state = membership_.link_state();
  qos::Instance owner = membership_.self();
  std::string reason = "it was created there";
  if (!definition.on.empty()) {
    const BrokerId broker = protocol::broker_id(definition.on);
    if (!link_state.reachable(broker)) {
      std::vector<std::string> names;
      for (const BrokerId each : link_state.fellows()) names.push_back(link_state.name_of(each));
      const std::vector<std::string_view> known(names.begin(), names.end());
      throw protocol::InputError(fmt::format("no broker called {} can be reached{}",
                                             protocol::quote(definition.on),
                                             protocol::suggestion(definition.on, known)));
    }
    if (!membership_.hosting(broker))
      throw protocol::InputError(fmt::format("broker {} takes no queries", definition.on));
    owner = {broker, link_state.find(broker)->incarnation};
    reason = "it was asked to start there";
  } else if (!membership_.hosting(owner.broker())) {
    const std::vector<qos::Membership::Candidate> others = membership_.candidates();
    if (others.empty())
      throw protocol::Refusal(wire::RefusalCause::limit,
                              "no broker that takes queries can be reached");
    reason = fmt::format("it is nearest to {}, which takes no queries", membership_.name_of(owner));
    owner = others.front().instance;
  }
  qos::Assignment assignment =
      membership_.hand_over(definition.before_its_first(), owner, 0, std::move(reason), now);
  assignment.pinned = !definition.on.empty();
  if (!membership_.in_majority(assignment))
    throw protocol::Refusal(
        wire::RefusalCause::limit,
        fmt::format("too few of the voters can be reached: {}", fmt::join(options_.voters, ", ")));
  return assignment;
}

std::set<BrokerId> Commands::everybody() const {
  const std::vector<BrokerId> fellows = membership_.link_state().fellows();
  return {fellows.begin(), fellows.end()};
}

std::set<BrokerId> Commands::owners_of(const Definition& definition) const {
  if (!definition.edge.empty()) return everybody();
  std::set<BrokerId> owners;
  for (const qos::Assignment* assignment : ownership_.of(definition.id))
    owners.insert(assignment->owner.broker());
  return owners;
}

void Commands::create(const Caller& caller, const wire::RequestT& request, Now now) {
  const std::string name(argument(request, "name"));
  query_layer::check_query_name(name);
  Definition definition = define(caller.rights, request);
  definition.name = name;
  std::string edge =
      definition.on.empty() ? owner_of_topics(client_, catalog_, definition) : definition.on;
  if (edge.empty() || at_edge_ || catalog_.find(name) != nullptr ||
      membership_.link_state().reachable(protocol::broker_id(edge)))
    return start(caller, std::move(definition), now);
  offer_to_edge(caller, edge, std::move(definition), now.steady);
}

void Commands::offer_to_edge(const Caller& caller, const std::string& edge, Definition definition,
                             Instant now) {
  const auto conclude = [this, caller, edge, definition = std::move(definition)](
                            const boost::json::object& reports, Now then) mutable {
    try {
      const boost::json::object* served = served_edge(reports);
      const bool willing = served != nullptr && says(*served, "takes_queries");
      if (!definition.on.empty() && !reports.empty()) {
        require_edge_rights(client_.rights_of_edge(edge), definition);
        if (!willing)
          throw protocol::Refusal(
              wire::RefusalCause::limit,
              fmt::format("edge {} {}", edge,
                          served != nullptr ? "takes no queries" : "cannot be reached"));
      }
      // Without a store, a restart there would cost the query its state.
      if (willing && (!definition.on.empty() || says(*served, "has_store"))) definition.edge = edge;
      start(caller, definition, then);
    } catch (const protocol::InputError& error) {
      caller.reply(outcome_of(error), error.what());
    }
  };
  inquiries_.ask({everybody(),
                  {.name = edge, .edge = wire::EdgeQuery::report},
                  report_timeout,
                  qos::Inquiries::any_answer,
                  conclude},
                 now);
}

void Commands::start(const Caller& caller, Definition definition, Now now) {
  const std::string name = definition.name;
  const Definition* old = catalog_.find(name);
  const bool fresh = old == nullptr;
  if (fresh) {
    if (const std::vector<std::string> loop = catalog_.loop_through(definition); !loop.empty()) {
      throw protocol::InputError(protocol::printable(fmt::format(
          "the results would feed back into this query through {}", fmt::join(loop, ", "))));
    }
    if (definition.edge.empty())
      ownership_.found(first_assignment(definition, now.steady), now.wall);
    catalog_.add(name, definition, now.wall);
  } else if (is_repeat(*old, definition) && (old->on == definition.on || definition.on.empty())) {
    definition = *old;
  } else {
    throw protocol::InputError(fmt::format(
        "there is already another query called {}; drop it first", protocol::quote(name)));
  }

  const auto settled = [definition](BrokerId /*host*/, const boost::json::object& reports) {
    // A broker that is not the edge's hub has only the query's id to show.
    const bool bystander = !definition.edge.empty() && reports.size() == 1 &&
                           reports.contains(std::to_string(definition.id));
    return bystander || std::ranges::any_of(reports, has_begun);
  };
  const auto conclude = [=, this](const boost::json::object& reports, Now then) {
    const boost::json::object description =
        query_layer::describe_query(membership_, ownership_, name, definition, reports);
    if (text_in(description, "state") == "running") {
      note_begun(name, then.wall);
      return caller.reply_once_saved(metadata_, records::json_text(description));
    }
    if (const Definition* held = catalog_.find(name);
        fresh && held != nullptr && held->id == definition.id)
      catalog_.erase(name, then.wall);
    const std::string error = protocol::printable(text_in(description, "error"));
    const boost::json::array& brokers = description.at("brokers").as_array();
    caller.reply(
        Outcome::failed,
        fmt::format("the query {}{}: {}", fresh ? "did not start" : "exists, but is not running",
                    brokers.empty() ? "" : " on broker " + std::string(brokers[0].as_string()),
                    error.empty() ? "it was not confirmed in time" : error));
  };
  inquiries_.ask({owners_of(definition), {.name = name}, start_timeout, settled, conclude},
                 now.steady);
}

void Commands::note_begun(const std::string& name, WallTime now) {
  const Definition* held = catalog_.find(name);
  if (held == nullptr || held->edge.empty() || held->begun) return;
  Definition definition = *held;
  definition.begun = true;
  try {
    catalog_.update(definition, now);
  } catch (const protocol::InputError&) {
    // The registry is full, which refuses the next command too.
    return;
  }
}

std::vector<std::string> Commands::take_back(const std::string& edge, Now now) {
  membership_.advance(now.steady);
  std::vector<Definition> placed;
  for (const auto& [name, definition] : catalog_.all()) {
    if (definition.edge == edge) placed.push_back(definition);
  }
  std::vector<std::string> names;
  for (Definition& definition : placed) {
    definition.edge.clear();
    definition.on.clear();
    qos::Assignment assignment = first_assignment(definition, now.steady);
    assignment.reason = fmt::format("edge {} was retired", edge);
    ownership_.found(assignment, now.wall);
    catalog_.update(definition, now.wall);
    names.push_back(definition.name);
  }
  return names;
}

void Commands::drop(const Caller& caller, const std::string& name, Now now) {
  const std::uint64_t id = visible(caller, name).id;
  if (name.starts_with(query_layer::guest_prefix))
    throw protocol::InputError(
        fmt::format("{} is a query of the core; drop it there", protocol::quote(name)));
  catalog_.erase(name, now.wall);
  const auto gone = [id](BrokerId /*host*/, const boost::json::object& reports) {
    return !reports.contains(std::to_string(id));
  };
  // A broker that cannot be reached drops the query when its registry catches up.
  const auto conclude = [this, caller](const boost::json::object& /*reports*/, Now /*then*/) {
    caller.reply_once_saved(metadata_, "{}");
  };
  inquiries_.ask({everybody(), {.name = name}, report_timeout, gone, conclude}, now.steady);
}

void Commands::list(const Caller& caller, Instant now) {
  std::set<BrokerId> hosts;
  for (const auto& [name, definition] : catalog_.all()) {
    if (may_manage(*caller.rights, definition)) hosts.merge(owners_of(definition));
  }
  const auto conclude = [this, caller](const boost::json::object& reports, Now /*then*/) {
    boost::json::array queries;
    for (const auto& [name, definition] : catalog_.all()) {
      if (may_manage(*caller.rights, definition))
        queries.emplace_back(censored(
            query_layer::describe_query(membership_, ownership_, name, definition, reports),
            *caller.rights, definition));
    }
    caller.reply(Outcome::done, records::json_text(queries));
  };
  const auto current = [](BrokerId /*host*/, const boost::json::object& reports) {
    return std::ranges::none_of(reports, [](const boost::json::key_value_pair& report) {
      return says(report.value().get_object(), query_layer::awaited_member);
    });
  };
  inquiries_.ask({std::move(hosts), {}, report_timeout, current, conclude}, now);
}

void Commands::explain(const Caller& caller, const wire::RequestT& request) {
  const std::optional<std::string_view> name = find_argument(request, "name");
  const std::optional<std::string_view> given = find_argument(request, "sql");
  if (!name && !given) throw protocol::InputError("query explain needs the argument name or sql");
  const std::string_view sql = name ? visible(caller, *name).sql : *given;
  const std::vector<std::string> steps = query_layer::describe_plan(*query_layer::plan_query(sql));
  boost::json::object plan{{"sql", sql}, {"steps", boost::json::value_from(steps)}};
  if (name) {
    plan["parts"] = query_layer::describe_parts(membership_, ownership_, visible(caller, *name));
  }
  caller.reply(Outcome::done, records::json_text(plan));
}

const Definition& Commands::visible(const Caller& caller, std::string_view name) {
  const Definition* definition = catalog_.find(name);
  if (definition == nullptr)
    throw protocol::InputError("there is no query called " + protocol::quote(name));
  if (!may_manage(*caller.rights, *definition)) {
    throw protocol::Refusal(wire::RefusalCause::not_authorized,
                            fmt::format("the query {} is another user's; that takes the admin "
                                        "right on the topic of its results",
                                        protocol::quote(name)));
  }
  return *definition;
}

}  // namespace plait::broker::query
