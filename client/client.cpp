#include <random>
#include <thread>
#include <utility>

#include <fmt/format.h>
#include <plait/client.hpp>

#include "client/core.hpp"
#include "client/driver.hpp"
#include "protocol/attributes.hpp"
#include "protocol/base/text.hpp"
#include "protocol/base/units.hpp"
#include "protocol/properties.hpp"

namespace plait {
namespace {

constexpr std::size_t longest_id = 256;

/// Runs a call of the application's, whose bad input is to surface as the public type.
template <class Call>
auto with_public_errors(Call call) {
  try {
    return call();
  } catch (const protocol::InputError& error) {
    throw BadInput(error.what());
  }
}

std::uint64_t fresh_seed() {
  std::random_device device;
  return std::uniform_int_distribution<std::uint64_t>()(device);
}

/// Valid until this thread's next call.
ByteView encode_attributes(AttributeList attributes) {
  if (attributes.empty()) return {};
  thread_local Bytes encoded;
  encoded.clear();
  for (const auto& [name, value] : attributes) protocol::append_attribute(encoded, {name, value});
  return encoded;
}

protocol::Properties properties_of(const PublishOptions& options, std::string_view payload) {
  protocol::Properties properties{options.content_type, options.response_topic,
                                  options.correlation_data};
  if (options.expiry) {
    if (!std::in_range<std::uint32_t>(options.expiry->count())) {
      throw protocol::InputError("an expiry is from 0 to 4294967295 seconds");
    }
    properties.expiry.emplace(static_cast<std::uint32_t>(options.expiry->count()));
  }
  if (options.payload_is_utf8) {
    if (!protocol::is_utf8(payload))
      throw protocol::InputError("payload_is_utf8 is set, but the payload is not UTF-8");
    properties.payload_is_utf8 = true;
  }
  if (options.id && (options.id->empty() || options.id->size() > longest_id))
    throw protocol::InputError(fmt::format("an id has from 1 to {} bytes", longest_id));
  properties.id = options.id;
  return properties;
}

std::optional<Message> ask_through(client::Core& core, std::string_view topic,
                                   std::string_view payload, ReplyHandler on_reply,
                                   Duration timeout, AttributeList attributes,
                                   const PublishOptions& options) {
  return with_public_errors([&] {
    return core.ask({.topic = topic,
                     .attributes = encode_attributes(attributes),
                     .payload = payload,
                     .retain = options.retain},
                    properties_of(options, payload), timeout, options.on_result,
                    std::move(on_reply));
  });
}

std::shared_ptr<client::Core> make_core(ClientOptions options) {
  std::unique_ptr<client::Transport> transport = client::make_tcp_transport();
  if (options.tls) transport = client::make_tls_transport(std::move(transport), *options.tls);
  return std::make_shared<client::Core>(std::move(options), std::move(transport), fresh_seed());
}

}  // namespace

/// Owns the two threads. The core is shared, as subscriptions and a callback may outlive the
/// client.
class Client::Threads {
 public:
  explicit Threads(ClientOptions options) : core(make_core(std::move(options))) {}
  Threads(const Threads&) = delete;
  Threads& operator=(const Threads&) = delete;

  ~Threads() {
    core->close(Duration::zero());
    io_.join();
    client::inside_callback() ? callbacks_.detach() : callbacks_.join();
  }

  /// Separate from construction, because the first callback may use the client that owns this. Half
  /// a client cannot be closed, so failing to start a thread is fatal.
  void start() noexcept {
    callbacks_ = std::thread([shared = core] { shared->run_callbacks(); });
    io_ = std::thread([this] { client::Driver(*core, fresh_seed()).run(); });
  }

  const std::shared_ptr<client::Core> core;

 private:
  std::thread callbacks_;
  std::thread io_;
};

Client::Client(ClientOptions options)
    : threads_(with_public_errors([&] { return std::make_unique<Threads>(std::move(options)); })) {
  threads_->start();
  threads_->core->wait_for_first_connection();
}

Client::Client(std::string_view broker) : Client(ClientOptions{.brokers = {std::string(broker)}}) {}

Client::Client(Client&& other) noexcept = default;

Client& Client::operator=(Client&& other) noexcept {
  if (this == &other) return *this;
  if (threads_) threads_->core->close_unattended();
  threads_ = std::move(other.threads_);
  return *this;
}

Client::~Client() {
  // A callback that is still running may use this client, so it has to be whole until that ends.
  if (threads_) threads_->core->close_unattended();
}

void Client::publish(std::string_view topic, std::string_view payload, AttributeList attributes,
                     const PublishOptions& options) {
  std::ignore = try_publish(topic, payload, attributes, forever, options);
}

bool Client::try_publish(std::string_view topic, std::string_view payload, AttributeList attributes,
                         Duration timeout, const PublishOptions& options) {
  return with_public_errors([&] {
    const Bytes properties = protocol::encode_properties(properties_of(options, payload));
    const protocol::MessageView message{.topic = topic,
                                        .attributes = encode_attributes(attributes),
                                        .payload = payload,
                                        .properties = properties,
                                        .retain = options.retain};
    if (!options.on_result) return threads_->core->publish(message, timeout);
    client::Watch watch{options.on_result};
    return threads_->core->publish(message, timeout, &watch);
  });
}

Message Client::ask(std::string_view topic, std::string_view payload, Duration timeout,
                    AttributeList attributes, const PublishOptions& options) {
  return ask_through(*threads_->core, topic, payload, nullptr, timeout, attributes, options)
      .value();
}

void Client::ask(std::string_view topic, std::string_view payload, ReplyHandler on_reply,
                 Duration timeout, AttributeList attributes, const PublishOptions& options) {
  if (!on_reply) throw BadInput("the reply handler is empty");
  ask_through(*threads_->core, topic, payload, std::move(on_reply), timeout, attributes, options);
}

void Client::reply(const Message& request, std::string_view payload, AttributeList attributes,
                   const PublishOptions& options) {
  const std::optional<std::string_view> topic = request.response_topic();
  if (!topic) {
    throw BadInput(fmt::format("the message on {} has no response topic to reply on",
                               protocol::quote(request.topic())));
  }
  PublishOptions answer = options;
  answer.correlation_data = request.correlation_data();
  publish(*topic, payload, attributes, answer);
}

bool Client::flush(Duration timeout) {
  return threads_->core->flush(timeout);
}

std::uint64_t Client::unacknowledged() const {
  return threads_->core->unacknowledged();
}

Subscription Client::subscribe(std::string_view pattern, MessageHandler on_message,
                               SubscribeOptions options) {
  const auto& core = threads_->core;
  return {core, with_public_errors([&] {
            return core->subscribe(pattern, std::move(on_message), std::move(options));
          })};
}

Subscription Client::subscribe(std::string_view pattern, SubscribeOptions options) {
  return subscribe(pattern, nullptr, std::move(options));
}

void Client::create_query(std::string_view name, std::string_view sql, std::string_view into,
                          const QueryOptions& options) {
  RequestArguments arguments{{"name", std::string(name)},
                             {"sql", std::string(sql)},
                             {"into", std::string(into)},
                             {"lateness", protocol::format_duration(options.lateness)},
                             {"idle", protocol::format_duration(options.idle)}};
  arguments.emplace_back("corrections", protocol::format_duration(options.corrections));
  if (!options.on.empty()) arguments.emplace_back("on", options.on);
  if (!options.from.empty()) arguments.emplace_back("from", options.from);
  if (options.spread) throw BadInput("a query that is created spreads itself; use run_query");
  if (!options.until.empty()) throw BadInput("a query that is created has no end; use run_query");
  request("query create", arguments);
}

void Client::forget_name(std::string_view name) {
  request("name forget", {{"name", std::string(name)}});
}

void Client::drop_query(std::string_view name) {
  request("query drop", {{"name", std::string(name)}});
}

std::string Client::list_queries() {
  return request("query list");
}

std::string Client::explain_query(std::string_view name) {
  return request("query explain", {{"name", std::string(name)}});
}

std::string Client::explain_statement(std::string_view sql) {
  return request("query explain", {{"sql", std::string(sql)}});
}

Subscription Client::run_query(std::string_view sql, const QueryOptions& options,
                               MessageHandler on_result) {
  const auto& core = threads_->core;
  return {core,
          with_public_errors([&] { return core->run_query(sql, options, std::move(on_result)); })};
}

std::string Client::request(std::string_view command, const RequestArguments& arguments,
                            Duration timeout) {
  return with_public_errors([&] { return threads_->core->request(command, arguments, timeout); });
}

ConnectionEvent Client::connection() const {
  return threads_->core->connection();
}

CloseResult Client::close() {
  return close(threads_->core->options().close_timeout);
}

CloseResult Client::close(Duration timeout) {
  return threads_->core->close(timeout);
}

}  // namespace plait
