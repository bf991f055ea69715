// Request and reply, with the test as broker and responder.
#include <future>

#include "protocol/properties.hpp"
#include "scripted_client.hpp"

namespace plait::client {
namespace {

struct Requester : ScriptedClient {
  struct Request {
    std::uint64_t sequence;
    std::string payload;
    std::string response_topic;
    std::string correlation;
  };

  Request next_request() {
    while (requests.empty()) {
      Bytes bytes = broker->receive(protocol::frame_prefix_size);
      bytes += broker->receive(protocol::size_of_frame(bytes) - bytes.size());
      protocol::FrameReader reader;
      reader.feed(bytes);
      const protocol::Frame frame = reader.next().value();
      const auto* publish = frame.content.AsPublish();
      if (publish == nullptr) continue;
      std::uint64_t sequence = publish->first_sequence;
      for (ByteView records = frame.body; !records.empty();) {
        const protocol::MessageView message = protocol::take_record(records);
        const protocol::Properties properties = protocol::decode_properties(message.properties);
        CHECK(properties.needs_listener);
        requests.push_back({sequence++, std::string(message.payload),
                            std::string(properties.response_topic.value()),
                            std::string(properties.correlation_data.value())});
      }
    }
    const Request request = requests.front();
    requests.pop_front();
    return request;
  }

  std::string confirm() {
    const auto subscribe = expect<wire::SubscribeT>();
    broker->send(subscribed(replies = subscribe.id));
    return subscribe.pattern;
  }

  void reply_to(const Request& request) {
    const Bytes properties = protocol::encode_properties({.correlation_data = request.correlation});
    Bytes record;
    protocol::append_record(record,
                            {request.response_topic, {}, "re " + request.payload, properties});
    ++serial;
    wire::DeliverT header = deliver_header(serial, 1, 1000 + serial);
    header.targets.emplace_back(replies, header.present[0]);
    broker->send(protocol::encode_frame(header, record));
  }

  std::future<std::string> ask(const std::string& payload) {
    return std::async(std::launch::async, [this, payload] {
      return std::string(client->ask("q", payload, lab::default_timeout).payload());
    });
  }

  ReplyHandler note_reply() {
    return [this](const Message* reply, const Error* error) {
      journal.add(reply != nullptr ? reply->payload() : error->what());
    };
  }

  std::deque<Request> requests;
  SubscriptionId replies{};
  std::uint64_t serial = 0;
};

}  // namespace

TEST_CASE_FIXTURE(Requester, "a request waits for the reply subscription, and takes one reply") {
  client->ask("q", "a", note_reply());
  CHECK(client->unacknowledged() == 0);
  const std::string topic = confirm();
  CHECK(topic.starts_with("_replies/"));
  const Request request = next_request();
  CHECK(request.response_topic == topic);
  reply_to({0, "stray", topic, request.correlation + "x"});
  reply_to(request);
  reply_to(request);
  while (expect<wire::ConsumedT>().serial < 3) {
  }
  client->close(0s);
  CHECK(journal.lines() == Lines{"re a"});
}

TEST_CASE_FIXTURE(Requester, "many threads ask at once, and each gets its own reply") {
  std::vector<std::future<std::string>> asked;
  asked.reserve(16);
  for (int n = 0; n < 16; ++n) asked.push_back(ask(std::to_string(n)));
  confirm();
  std::deque<Request> reversed;
  while (reversed.size() < asked.size()) reversed.push_front(next_request());
  for (const Request& request : reversed) reply_to(request);
  for (int n = 0; n < 16; ++n) CHECK(asked[n].get() == "re " + std::to_string(n));
}

TEST_CASE_FIXTURE(Requester,
                  "a handler can ask, and does not keep the credit that its reply needs") {
  const Subscription service = client->subscribe("t", [&](const Message& message) {
    CHECK_THROWS_WITH_AS(client->reply(message, ""), doctest::Contains("no response topic"),
                         BadInput);
    journal.add(client->ask("q", message.payload(), lab::default_timeout).payload());
  });
  expect<wire::SubscribeT>();
  broker->send(deliver(++serial, {first_id}, {"a"}));
  confirm();
  const Request request = next_request();
  // Credit may have gone out before the request, and then comes again with that for this frame.
  broker->send(gap(++serial, replies, 1));
  while (expect<wire::ConsumedT>().serial < 2) {
  }
  reply_to(request);
  CHECK(journal.wait_for(1) == Lines{"re a"});
}

TEST_CASE_FIXTURE(Requester, "a refusal fails the request at once, and nothing else") {
  auto asked = ask("a");
  confirm();
  wire::RefusedT refused{.first_sequence = next_request().sequence, .count = 1, .reason = "why"};
  SUBCASE("nobody listens") {
    refused.cause = wire::RefusalCause::no_listener;
    broker->send(protocol::encode_frame(refused));
    CHECK_THROWS_WITH_AS(asked.get(), "nobody listens on \"q\"", NoListener);
  }
  SUBCASE("another cause") {
    broker->send(protocol::encode_frame(refused));
    CHECK_THROWS_WITH_AS(asked.get(), "the broker refused the request on \"q\": why", Refused);
  }
  broker->send(published({1}));
  CHECK(client->flush(lab::default_timeout));
  client->close();
  CHECK(journal.lines().empty());
}

TEST_CASE_FIXTURE(Requester, "a forbidden reply topic is explained, and tried again next time") {
  auto asked = ask("a");
  broker->send(subscribed(expect<wire::SubscribeT>().id, "no right"));
  CHECK_THROWS_WITH_AS(asked.get(), doctest::Contains("cannot receive replies: no right"), Refused);
  asked = ask("b");
  confirm();
  reply_to(next_request());
  CHECK(asked.get() == "re b");
}

TEST_CASE_FIXTURE(Requester, "a request ends with its time, or with its client") {
  CHECK_THROWS_WITH_AS(client->ask("q", "", 5ms),
                       "no reply on \"q\" within 5ms: the request could not be sent", NoReply);
  confirm();
  auto asked = ask("a");
  CHECK(next_request().payload == "a");
  client->ask("q", "b", note_reply(), 5ms);
  CHECK(journal.wait_for(1) == Lines{"no reply on \"q\" within 5ms"});
  client->ask("q", "c", note_reply(), forever);
  client->close(0s);
  CHECK(journal.lines().at(1) == "the client was closed before the reply");
  CHECK_THROWS_AS(asked.get(), ClientClosed);
  CHECK_THROWS_AS(client->ask("q", ""), ClientClosed);
}

TEST_CASE_FIXTURE(Requester, "a bad request or reply prefix is refused") {
  CHECK_THROWS_AS(client->ask("q/#", ""), BadInput);
  CHECK_THROWS_AS(client->ask("q", "", ReplyHandler()), BadInput);
  CHECK_THROWS_WITH_AS(Client({.brokers = {address()}, .reply_prefix = "a/+"}),
                       doctest::Contains("the reply prefix"), BadInput);
}

}  // namespace plait::client
