// The frames of an edge, for tests that say to a hub whatever they want.
#pragma once

#include <control_generated.h>

#include "protocol/batch.hpp"
#include "protocol/via.hpp"
#include "protocol/wire/frame.hpp"
#include "protocol/wire/packing.hpp"

namespace plait::testing {

struct EdgeFrames {
  std::string name = "rude";
  BrokerId id = protocol::broker_id(name);
  Incarnation run = protocol::incarnation_of(id, 1);
  Incarnation term = protocol::incarnation_of(protocol::hubs_id(), 1);
  std::uint64_t sent = 0;
  std::uint64_t version = 0;

  /// After these, the hub serves it.
  [[nodiscard]] Bytes opening() const {
    using protocol::encode_frame;
    return encode_frame(wire::PeerHelloT{.min_version = protocol::link_version,
                                         .max_version = protocol::link_version,
                                         .name = name,
                                         .incarnation = run,
                                         .token = 1,
                                         .down_after_ms = 4000,
                                         .edge = true}) +
           encode_frame(wire::JoinT{}) +
           encode_frame(wire::GreetingT{.store = 5, .takes_queries = true}) +
           encode_frame(wire::AdvertisementT{.number = 1, .patterns = {"#"}}) +
           encode_frame(wire::ServeT{.term = term, .mirror = 1});
  }

  Bytes summary(std::vector<wire::InterestT> interests) {
    return protocol::encode_frame(wire::SummaryT{
        .broker = id, .incarnation = run, .version = ++version, .added = std::move(interests)});
  }

  /// The header for one message, as the next in its lane.
  wire::DataT data(PublisherId publisher = PublisherId{7}, std::uint64_t sequence = 0) {
    wire::DataT header{
        .provenance = {publisher, sequence > 0 ? sequence : sent + 1, id, run, sent, 0},
        .present = {{0, 1}}};
    header.destinations.push_back(
        {.path = {protocol::hubs_id()},
         .wanted = {{0, 1}},
         .envelope = protocol::pack(wire::EnvelopeT{.incarnation = term,
                                                    .stream = 1,
                                                    .transmission = sent + 1,
                                                    .sequence = sent,
                                                    .epoch_first = 1})});
    ++sent;
    return header;
  }

  static Bytes record(std::string_view topic, std::string_view payload, bool retain = false) {
    Bytes encoded;
    protocol::append_record(encoded, {.topic = topic, .payload = payload, .retain = retain});
    return encoded;
  }
  Bytes publish(std::string_view topic, std::string_view payload, bool retain = false) {
    return protocol::encode_frame(data(), record(topic, payload, retain));
  }

  template <class Note>
  [[nodiscard]] Bytes note(Note content, std::vector<BrokerId> beyond = {}) const {
    beyond.insert(beyond.begin(), {id, protocol::hubs_id()});
    wire::RoutedT routed{.path = std::move(beyond)};
    routed.note.Set(std::move(content));
    return protocol::encode_frame(routed);
  }

  template <class News>
  static Bytes about_queue(News news) {
    control::AboutQueueT about{.member = 1, .round = 1};
    about.content.Set(std::move(news));
    return protocol::encode_frame(wire::QueueMessageT{}, protocol::pack(about));
  }
};

}  // namespace plait::testing
