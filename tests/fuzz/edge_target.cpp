#include "edge_target.hpp"

#include <stdexcept>

#include "driven_node.hpp"
#include "edge_frames.hpp"
#include "mqtt_packets.hpp"

namespace plait::testing {

bool run_edge(ByteView input) {
  using enum config::Action;
  config::NodeOptions options;
  options.access = {.rules = {{{"anonymous"}, true, {publish, subscribe}, "#"},
                              {{"rude"}, true, {publish, subscribe}, "t/#"}},
                    .anonymous = true};
  DrivenNode node(options);
  const ConnectionId bystander = node.accept(broker::Dialect::mqtt);
  const Bytes secret = mqtt::publish(5, {"office", "classified", 0, 0, true});
  node.send(bystander, mqtt::connect({}) + secret + mqtt::subscribe(5, "office") +
                           mqtt::subscribe(5, "t/#") + mqtt::publish(5, {"t/r", "1", 0, 0, true}));
  node.run_for(20ms);

  const ConnectionId edge = node.accept(broker::Dialect::native);
  node.send(edge, EdgeFrames().opening());
  node.run_for(1ms);
  node.send(edge, protocol::encode_frame(wire::ViewHeldT{.version = 1}));
  node.send(edge, input);
  node.run_for(20ms);
  node.send(bystander, secret + mqtt::publish(5, {"t/a", R"({"n":2})"}));
  node.run_for(20ms);
  const bool taken = !node.line(edge).closed;
  node.cut(edge);

  const Bytes check = mqtt::publish(5, {"t/check", "served"});
  node.send(bystander, check);
  node.run_for(20ms);
  const Bytes& heard = node.line(bystander).received;
  if (heard.find(check) == Bytes::npos) throw std::logic_error("the bystander is no longer served");
  if (heard.find(Bytes("\0\6office\0forged", 15)) != Bytes::npos)
    throw std::logic_error("the edge has published where it may not");
  if (node.line(edge).received.find("classified") != Bytes::npos)
    throw std::logic_error("the edge has read what it may not");
  return taken;
}

std::vector<Bytes> edge_seeds() {
  using protocol::encode_frame;
  EdgeFrames frames;
  const Bytes summary = frames.summary({{.pattern = "#", .filter = "n > 1"},
                                        {.pattern = "office"},
                                        {.pattern = "t/+", .group = GroupId{1}},
                                        {.pattern = "t/#", .budget_us = 9000}});
  Bytes messages = summary + frames.publish("t/a", "{}", true);
  messages += frames.publish("office", "forged");
  messages += frames.note(wire::AckT{}) + frames.note(wire::SummaryQueryT{}) +
              frames.note(wire::ProgressT{.watch = 1, .time_us = 1, .results_of = PublisherId{1}}) +
              frames.note(wire::HostAnswerT{.request_id = 1,
                                            .reports = R"({"1.1.0":{"state":"running"}})"}) +
              frames.note(wire::HoldsT{.number = 1, .holds = {{.pattern = "t/a", .credit = 1}}});
  const Bytes questions =
      summary + encode_frame(wire::ViewHeldT{.version = 1, .notices = {0, LaneId{1}, 1, 1}}) +
      encode_frame(wire::RecallT{.request_id = 1, .pattern = "#", .filter = "n > 1"}) +
      encode_frame(wire::RecallT{.request_id = 2, .pattern = "+", .until = "z"}) +
      frames.note(wire::FetchT{.request_id = 1, .log = LogId{1}, .pattern = "#"}) +
      EdgeFrames::about_queue(control::EnrolT{.group = "g", .pattern = "t/#"}) +
      EdgeFrames::about_queue(control::MemberReportT{}) +
      encode_frame(wire::RequestT{.id = 1, .command = "status"}) +
      encode_frame(wire::MarksQueryT{.round = 1});
  const Bytes standing_by =
      summary + encode_frame(wire::ServeT{}) +
      encode_frame(wire::AdvertisementT{.number = 2, .patterns = {"t/+/b", "office"}}) +
      encode_frame(wire::MarksT{.round = 1, .marks = {{frames.run, LaneId{}, 1}}}) +
      encode_frame(wire::ServeT{.term = frames.run, .last_hub = BrokerId{1}}) +
      encode_frame(wire::OwingT{.number = 1}) + encode_frame(wire::RetireT{});
  return {messages, questions, standing_by};
}

}  // namespace plait::testing
