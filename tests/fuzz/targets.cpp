#include "targets.hpp"

#include <stdexcept>

#include "datagram_target.hpp"
#include "driven_node.hpp"
#include "edge_target.hpp"
#include "mqtt_packets.hpp"
#include "overlay/transport/packet.hpp"
#include "overlay/transport/stream_packing.hpp"
#include "packet_target.hpp"
#include "protocol/expression/filter.hpp"
#include "protocol/wire/frame.hpp"
#include "protocol/wire/packing.hpp"

namespace plait::testing {
namespace {

/// Two connections say it to a whole broker, one in pieces, while a bystander has to stay served.
bool converse(broker::Dialect dialect, ByteView input) {
  DrivenNode node;
  const ConnectionId bystander = node.accept(broker::Dialect::mqtt);
  node.send(bystander,
            mqtt::connect({}) + mqtt::subscribe(5, "$where/n > 1/#") + mqtt::subscribe(5, "check"));

  const ConnectionId first = node.accept(dialect);
  const std::size_t piece = input.size() / 5 + 1;
  for (std::size_t at = 0; at < input.size(); at += piece)
    node.send(first, input.substr(at, piece));
  node.run_for(20ms);
  const bool taken = !node.line(first).closed;
  node.cut(first);
  const ConnectionId second = node.accept(dialect);
  node.send(second, input);
  node.cut(second);

  const Bytes check = mqtt::publish(5, {"check", "served"});
  node.send(bystander, check);
  node.run_for(20ms);
  if (node.line(bystander).received.find(check) == Bytes::npos) {
    throw std::logic_error("the bystander is no longer served");
  }
  return taken;
}

std::vector<Bytes> mqtt_seeds() {
  using namespace mqtt;
  const Bytes properties = message_expiry(9) + user_property("n", "2") + octets({0x08}) + text("r");
  std::vector<Bytes> seeds;
  for (const unsigned level : {4, 5}) {
    seeds.push_back(
        connect({"c", level, false, 5,
                 session_expiry(9) + receive_maximum(2) + topic_alias_maximum(1),
                 Message{"w", "gone", 1, 0, true, false, will_delay(1)}, "u", "p"}) +
        subscribe(level, "t/#", 2, subscription_id(1) + user_property("budget", "5ms")) +
        subscribe(level, "$share/g/$where/n %2B 1 > 2/t/+", 1) +
        subscribe(level, "$plait/notices") +
        publish(level, {"t/a", R"({"n":2})", 2, 1, true, false, properties + topic_alias(1)}) +
        pubrel(1) + publish(level, {"t/b", "x", 1, 2}) + pingreq() + pubrec(1) + pubcomp(1) +
        puback(2) + unsubscribe(level, "t/#"));
  }
  return seeds;
}

std::vector<Bytes> native_seeds() {
  using protocol::encode_frame;
  Bytes attributes;
  protocol::append_attribute(attributes, {"n", std::int64_t{2}});
  Bytes record;
  protocol::append_record(
      record, {.topic = "t/a", .attributes = attributes, .payload = "{}", .retain = true});
  const SubscriptionId id{1};
  const Bytes client =
      encode_frame(
          wire::ClientHelloT{.min_version = 1, .max_version = 1, .publisher = PublisherId{7}}) +
      encode_frame(wire::SubscribeT{.id = id, .pattern = "t/#", .filter = "n > 1"}) +
      encode_frame(wire::PublishT{.first_sequence = 1, .count = 2}, record + record) +
      encode_frame(wire::RequestT{.id = 1, .command = "status"}) + encode_frame(wire::ConsumedT{}) +
      encode_frame(wire::UnsubscribeT{.id = id});

  const BrokerId self = protocol::broker_id("local");
  const BrokerId other = protocol::broker_id("z");
  const Incarnation run{9};
  const wire::Provenance provenance(PublisherId{7}, 1, other, run, 0, 0);
  wire::LinkStateT state{
      .name = "z", .generation = 1, .incarnation = run, .sequence = 1, .summary_version = 1};
  state.links.push_back({.peer = self, .latency_us = 100, .settled_us = 100});
  wire::DataT data{.provenance = provenance, .present = {{0, 1}}};
  data.destinations.push_back({.path = {other, self},
                               .wanted = {{0, 1}},
                               .envelope = protocol::pack(wire::EnvelopeT{
                                   .stream = 1, .transmission = 1, .barriers = {{}}})});
  data.hop = 1;
  wire::RoutedT query{.path = {other, self}};
  query.note.Set(wire::SummaryQueryT{});
  wire::DataT striped = data;
  striped.stripe = {static_cast<std::uint32_t>(record.size()), 1, 1};
  Bytes packed;
  overlay::StreamPacker packer(true);
  for (const wire::DataT* each : {&data, &data, &striped})
    packer.add(packed, encode_frame(*each, record), 1, {});
  packer.flush(packed);
  const Bytes broker =
      encode_frame(wire::PeerHelloT{.min_version = protocol::link_version,
                                    .max_version = protocol::link_version,
                                    .name = "z",
                                    .incarnation = run,
                                    .token = 1}) +
      encode_frame(wire::JoinT{}) + encode_frame(state) +
      encode_frame(
          wire::SummaryT{.broker = other,
                         .incarnation = run,
                         .version = 1,
                         .added = {{.pattern = "#", .budget_us = 900}, {.pattern = "#"}}}) +
      encode_frame(wire::SummaryDigestT{.ready = true}) +
      encode_frame(wire::PacketT{}, overlay::encode_packet({.answer_within = 0s})) +
      encode_frame(wire::RegistryUpdateT{
          .entries = {{.key = "k", .value = "v", .clock = 1, .writer = other}}}) +
      encode_frame(wire::RetainedUpdateT{.entries = {{.provenance = provenance, .origin = "z"}}},
                   record) +
      encode_frame(data, record) + encode_frame(query) + packed;
  return {client, broker};
}

bool run_filter(ByteView input) {
  std::shared_ptr<const protocol::Filter> filter;
  try {
    filter = protocol::Filter::compile(input.substr(0, input.find('\n')));
  } catch (const protocol::InputError&) {
    return false;
  }
  protocol::FieldReader fields;
  fields.load({.topic = "t/a", .payload = input.substr(input.find('\n') + 1)}, {});
  if (filter->accepts(fields) != protocol::Filter::compile(filter->text())->accepts(fields)) {
    throw std::logic_error("a filter's text does not compile to the same filter");
  }
  return true;
}

std::vector<Bytes> filter_seeds() {
  const Bytes payload =
      "\n"
      R"({"n":2,"s":"abc","o":{"list":[1.5,null,true]}})";
  return {"n * 2 BETWEEN -1 AND 4.5e1 AND s LIKE 'a_%' OR NOT n IN (1, 2, NULL)" + payload,
          "CASE WHEN o.list[0] IS NULL THEN 1 ELSE abs(n % 3) END <> length(lower(s) || $topic)" +
              payload};
}

}  // namespace

const std::array<FuzzTarget, 6> fuzz_targets{{
    {"mqtt", [](ByteView input) { return converse(broker::Dialect::mqtt, input); }, mqtt_seeds},
    {"native", [](ByteView input) { return converse(broker::Dialect::native, input); },
     native_seeds},
    {"edge", run_edge, edge_seeds},
    {"filter", run_filter, filter_seeds},
    {"datagram", run_datagrams, datagram_seeds},
    {"packet", run_packets, packet_seeds},
}};

}  // namespace plait::testing
