#include "broker/node/admin/edge_inquiry.hpp"

#include "broker/node/admin/edge_reports.hpp"
#include "records/report_json.hpp"

namespace plait::broker::admin {
namespace {

constexpr Duration edge_inquiry_timeout = 3s;

bool any_hub_says(const boost::json::object& reports, std::string_view state) {
  return std::ranges::any_of(reports, [&](const auto& each) {
    const boost::json::value* told = each.value().as_object().if_contains("state");
    return told != nullptr && told->is_string() && told->get_string() == state;
  });
}

void reply_retired(const Caller& caller, const std::string& name, bool retired, bool running,
                   const std::vector<std::string>& queries = {}) {
  caller.reply(Outcome::done, records::json_text(boost::json::object{
                                  {"name", name},
                                  {"retired", retired},
                                  {"running", running},
                                  {"edge", true},
                                  {"queries", boost::json::array(queries.begin(), queries.end())},
                                  {"sole_logs", boost::json::array()}}));
}

}  // namespace

void ask_about_edge(Layers& layers, const Caller& caller, const std::string& name,
                    wire::EdgeQuery what, EdgeFindings conclude, Instant now) {
  layers.inquiries.check_room();
  const std::vector<BrokerId> everybody = layers.overlay.link_state().fellows();
  const auto finish = [caller, conclude = std::move(conclude)](const boost::json::object& reports,
                                                               Now then) {
    try {
      conclude(reports, then);
    } catch (const protocol::InputError& error) {
      caller.reply(outcome_of(error), error.what());
    }
  };
  layers.inquiries.ask({{everybody.begin(), everybody.end()},
                        {.name = name, .edge = what},
                        edge_inquiry_timeout,
                        qos::Inquiries::any_answer,
                        finish},
                       now);
}

boost::json::object answer_about_edge(Layers& layers, const wire::HostQueryT& asked, Instant now) {
  const BrokerId edge = protocol::broker_id(asked.name);
  const std::string& hub = layers.overlay.self().name;
  if (asked.edge == wire::EdgeQuery::drop) layers.edges.retire(asked.name, now);
  if (layers.edges.has_retired(edge)) return {{hub, boost::json::object{{"state", "retired"}}}};
  edge::Attachment* attachment = layers.edges.find(edge);
  if (attachment == nullptr && layers.edges.remembers(asked.name))
    return {{hub, boost::json::object{{"state", "stopped"}}}};
  if (attachment == nullptr) return {};
  if (asked.edge == wire::EdgeQuery::retire) attachment->link().send(wire::RetireT{});
  return {{hub, describe_edge(layers, *attachment, now)}};
}

void retire(Layers& layers, const Caller& caller, const std::string& name, bool force, Now now) {
  if (layers.overlay.link_state().reachable(protocol::broker_id(name)))
    return layers.retirement.request(caller, name, force, now.wall);
  const auto conclude = [&layers, caller, name, force](const boost::json::object& reports,
                                                       Now then) {
    if (reports.empty()) return layers.retirement.request(caller, name, force, then.wall);
    const bool linked = any_hub_says(reports, "serving") || any_hub_says(reports, "standby");
    const bool retired = any_hub_says(reports, "retired");
    if (linked && !force) return reply_retired(caller, name, false, true);
    if (!retired && !force && any_hub_says(reports, "away")) {
      throw protocol::Refusal(
          wire::RefusalCause::limit,
          fmt::format("edge {} cannot be reached; what it has not uploaded and the messages that "
                      "wait for it would be lost; --force retires it all the same",
                      name));
    }
    const auto dropped = [&layers, caller, name, running = linked || retired](auto& /*reports*/,
                                                                              Now at) {
      caller.changed();
      reply_retired(caller, name, true, running, layers.query_commands.take_back(name, at));
    };
    ask_about_edge(layers, caller, name, wire::EdgeQuery::drop, dropped, then.steady);
  };
  ask_about_edge(layers, caller, name, force ? wire::EdgeQuery::report : wire::EdgeQuery::retire,
                 conclude, now.steady);
}

}  // namespace plait::broker::admin
