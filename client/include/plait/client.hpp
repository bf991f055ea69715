// The Plait SDK; docs/sdk.md is its manual.
//
//   plait::Client client("127.0.0.1:7400");
//   auto low = client.subscribe("flights/#", [](const plait::Message& message) { ... },
//                               {.filter = "altitude < 3000"});
//   client.publish("flights/uk", R"({"altitude": 2900})");
//
// Every method is safe from any thread, also inside a callback. Callbacks run one at a time on a
// thread of their own, so a slow one delays other callbacks and nothing else.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <plait/errors.hpp>
#include <plait/events.hpp>
#include <plait/message.hpp>
#include <plait/query.hpp>
#include <plait/subscription.hpp>

namespace plait {

/// The names of PEM files, which are read when the client is made. The broker's certificate always
/// has to be for the host name or address that was dialled.
struct TlsOptions {
  /// The authorities to trust, roots or intermediates. Empty for those of the system.
  std::string ca{};
  /// This client's own certificate, if it has one, and its key unless that is in the same file.
  std::string cert{};
  std::string key{};
  /// Revocation lists, among them that of the broker's issuer. A broker that they revoke is refused
  /// before it sees a login. With them, all the files are read again for each connection.
  std::string crl{};
};

/// Fields are added at the end, so name the ones that you set.
struct ClientOptions {
  /// HOST:PORT of each broker to try, in order.
  std::vector<std::string> brokers{"127.0.0.1:7400"};
  /// For the broker's logs.
  std::string name{};
  /// How long the constructor waits for a broker. Zero returns at once and connects behind the
  /// scenes.
  std::chrono::nanoseconds connect_timeout = std::chrono::seconds(5);
  /// Keep trying for all of connect_timeout, even when every address has refused.
  bool wait_for_broker = false;
  /// How long closing waits for acknowledgements.
  std::chrono::nanoseconds close_timeout = std::chrono::seconds(5);
  /// Each connection made and lost, the first included.
  std::function<void(const ConnectionEvent&)> on_connection{};
  /// Gets the errors that no call can throw: a callback's exception, a gap with no handler,
  /// messages that the destructor could not flush, a filter's unknown fields and unreadable
  /// payloads. Also Refused and AuthenticationError, as they happen. Without it they go to standard
  /// error.
  std::function<void(const Error&)> on_error{};
  /// Without it nothing is encrypted, not even the password.
  std::optional<TlsOptions> tls{};
  std::string user{};
  std::string password{};
  /// Move to another broker when this one is overloaded or drained. The same TLS checks and login
  /// apply there, and nothing is lost, doubled or reordered.
  bool follow_handovers = true;
  /// Replies to ask() come on a random topic one level below this. Access rules have to let this
  /// user subscribe there, and those who answer publish there.
  std::string reply_prefix = "_replies";
};

/// Gets either the reply or what Client::ask() would have thrown. The other is null.
using ReplyHandler = std::function<void(const Message* reply, const Error* error)>;

/// Borrowed for one call. Fields are added at the end, so name the ones that you set.
struct PublishOptions {
  /// Keep it as its topic's message for later subscribers. An empty payload deletes that message.
  bool retain = false;
  std::optional<std::string_view> content_type{};
  /// Where to publish an answer, and bytes for the answer to carry.
  std::optional<std::string_view> response_topic{};
  std::optional<std::string_view> correlation_data{};
  /// How long it may be kept for a subscriber, or as a retained message.
  std::optional<std::chrono::seconds> expiry{};
  bool payload_is_utf8 = false;
  /// Of this user's messages on this topic with one id, only the first is published. So a producer
  /// that has restarted can send again whatever it is unsure of.
  std::optional<std::string_view> id{};
  /// Called once, on the callback thread, and before close() returns. A refusal then goes here
  /// alone, and not to on_error or flush().
  std::function<void(const PublishResult&)> on_result{};
};

struct CloseResult {
  /// Published messages that no broker acknowledged. They may or may not have arrived.
  std::uint64_t unacknowledged = 0;
};

/// Names and values.
using RequestArguments = std::vector<std::pair<std::string, std::string>>;

class Client {
 public:
  /// Connects. Throws BadInput or ConnectionError. From then on it reconnects by itself, and while
  /// that fails in authentication, calls that need a broker throw AuthenticationError.
  explicit Client(ClientOptions options = {});
  explicit Client(std::string_view broker);
  /// A client that was moved from can only be assigned to or destroyed.
  Client(Client&& other) noexcept;
  Client& operator=(Client&& other) noexcept;
  /// Closes.
  ~Client();

  /// Copies the message into the next batch, waiting while its lane's window is full. Throws
  /// BadInput or ClientClosed.
  void publish(std::string_view topic, std::string_view payload, AttributeList attributes = {},
               const PublishOptions& options = {});
  /// The same, but false, with nothing published, if there is no room within `timeout`.
  [[nodiscard]] bool try_publish(std::string_view topic, std::string_view payload,
                                 AttributeList attributes = {},
                                 std::chrono::nanoseconds timeout = {},
                                 const PublishOptions& options = {});
  /// Whether a broker acknowledged, within `timeout`, all that was published before the call.
  /// Throws Refused, once, for the messages that were turned down since the last time. It also
  /// waits until the verdicts on jobs have been sent.
  [[nodiscard]] bool flush(std::chrono::nanoseconds timeout = forever);
  /// The number of published messages that await their acknowledgement.
  [[nodiscard]] std::uint64_t unacknowledged() const;

  /// Publishes a request, and waits for the first reply. Throws NoListener, NoReply, Refused,
  /// BadInput or ClientClosed. It sets the options `response_topic` and `correlation_data` itself.
  Message ask(std::string_view topic, std::string_view payload,
              std::chrono::nanoseconds timeout = std::chrono::seconds(10),
              AttributeList attributes = {}, const PublishOptions& options = {});
  /// The same without waiting. `on_reply` is called once, on the callback thread.
  void ask(std::string_view topic, std::string_view payload, ReplyHandler on_reply,
           std::chrono::nanoseconds timeout = std::chrono::seconds(10),
           AttributeList attributes = {}, const PublishOptions& options = {});
  /// Publishes the answer to a request, as publish() does. Throws BadInput if it asks for none.
  void reply(const Message& request, std::string_view payload, AttributeList attributes = {},
             const PublishOptions& options = {});

  /// Subscribes with a callback, and returns without waiting. Throws BadInput or ClientClosed.
  Subscription subscribe(std::string_view pattern, MessageHandler on_message,
                         SubscribeOptions options = {});
  /// The same for pulling with Subscription::next().
  Subscription subscribe(std::string_view pattern, SubscribeOptions options = {});

  /// Drops the position of a named subscription. Throws as request() does.
  void forget_name(std::string_view name);

  /// Starts a query that publishes its results on `into` until it is dropped, and returns once it
  /// is receiving. Repeating the call is harmless. These five throw as request() does.
  void create_query(std::string_view name, std::string_view sql, std::string_view into,
                    const QueryOptions& options = {});
  void drop_query(std::string_view name);
  /// A JSON array of the queries that this user may manage, with their states and figures.
  std::string list_queries();
  /// A JSON object whose `steps` are the plan of the query of that name, or of a statement.
  std::string explain_query(std::string_view name);
  std::string explain_statement(std::string_view sql);

  /// Runs a query for this client alone, for as long as the subscription lasts. Each message is a
  /// result. Without a handler they are pulled. A bad statement ends the subscription as Refused.
  Subscription run_query(std::string_view sql, const QueryOptions& options = {},
                         MessageHandler on_result = {});

  /// Runs an administrative command, such as "status", and returns its JSON. Throws BadInput,
  /// Refused, ConnectionError or ClientClosed.
  std::string request(std::string_view command, const RequestArguments& arguments = {},
                      std::chrono::nanoseconds timeout = std::chrono::seconds(10));

  /// The state of the connection now.
  [[nodiscard]] ConnectionEvent connection() const;

  /// Ends every subscription, flushes for at most `timeout` (else close_timeout) and disconnects.
  /// No callback starts afterwards. One that runs is waited for, unless the caller is a callback.
  CloseResult close();
  CloseResult close(std::chrono::nanoseconds timeout);

 private:
  class Threads;
  std::unique_ptr<Threads> threads_;
};

}  // namespace plait
