// A core of three brokers, a to c, and edges that dial some of them. "t/#" is durable.
#pragma once

#include "config/role.hpp"
#include "gateways/queue/rig.hpp"

namespace plait::testing {

struct Edged : Queued {
  Edged() {
    defaults.qos.policies = {{.pattern = "t/#", .delivery = qos::Delivery::durable}};
    build({"ab", "bc", "ac"});
    for (const char name : {'a', 'b', 'c'}) replace_disk(name);
  }

  Broker& add_edge(char name, std::string_view hubs, const Shape& each = {.delay = 20ms}) {
    Broker& edge = add_broker(std::string(1, name));
    edge.options.qos.policies.clear();
    config::apply_role({.edge = true}, edge.options);
    replace_disk(name);
    for (const char hub : hubs) link(edge, at(hub), each);
    return edge;
  }
  void settle(Duration limit = 1min) {
    REQUIRE_MESSAGE(converge(limit), discord());
    run_for(1s);
  }
  /// Edge x dials a and b, and y dials c.
  void start_two() {
    add_edge('x', "ab");
    add_edge('y', "c");
    settle();
  }

  /// At the hubs, each site may publish under "up/NAME" and "t/up/NAME", and read under "down/NAME"
  /// and "t/down/NAME". Clients in the core may do everything.
  void set_rules() {
    using enum config::Action;
    for (const char name : {'a', 'b', 'c'}) {
      at(name).options.access = {.rules = {{{"anonymous"}, true, {publish, subscribe, admin}, "#"},
                                           {{"*"}, true, {publish}, "up/{user}/#"},
                                           {{"*"}, true, {publish}, "t/up/{user}/#"},
                                           {{"*"}, true, {subscribe}, "down/{user}/#"},
                                           {{"*"}, true, {subscribe}, "t/down/{user}/#"}},
                                 .anonymous = true};
    }
  }

  void send(char name, const std::string& topic, const Texts& payloads) {
    store(name, payloads, topic);
  }
  void retain(char name, const std::string& topic, const std::string& payload) {
    Client& client = connect(name);
    client.retain(topic, payload);
    REQUIRE(flushes(client));
    run_for(1s);
  }
  void shut_down(char name) {
    at(name).shut_down();
    REQUIRE(run_until([&] { return !at(name).running(); }));
  }
  void cut_off(char edge) {
    for (const char hub : {'a', 'b', 'c'}) cut(at(edge), at(hub));
  }
  void bring_back(char edge) {
    for (const char hub : {'a', 'b', 'c'}) heal(at(edge), at(hub));
  }
  char hub_of(char edge) { return at(edge).status().hub[0]; }
  /// With all headers, to and from all hubs.
  std::uint64_t bytes_of(char edge) {
    std::uint64_t bytes = 0;
    for (const char hub : {'a', 'b', 'c'}) bytes += traffic(at(edge), at(hub)).wire_bytes();
    return bytes;
  }
  boost::json::value status(char name, std::string_view pointer) {
    return ask(name, "status").at_pointer(pointer);
  }
};

}  // namespace plait::testing
