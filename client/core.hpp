// What the application's threads, the I/O thread and the callback thread of one client share. The
// methods are the application's calls: each takes the lock, and none calls the application under
// it.
#pragma once

#include <map>

#include <plait/client.hpp>

#include "client/asks.hpp"
#include "client/callbacks.hpp"
#include "client/mailboxes.hpp"
#include "client/pulled_jobs.hpp"
#include "client/session.hpp"
#include "client/transport.hpp"
#include "client/waiting.hpp"

namespace plait::client {

/// The error that the application gets for a refusal.
Refused describe(const PublishRefused& refused);

class Core : public std::enable_shared_from_this<Core> {
 public:
  /// Throws InputError.
  Core(ClientOptions options, std::unique_ptr<Transport> transport, std::uint64_t seed);

  /// Throws ConnectionError.
  void wait_for_first_connection();
  ConnectionEvent connection();

  bool publish(const protocol::MessageView& message, Duration timeout, Watch* watch = nullptr);
  /// Without `on_reply` it waits, and gives the reply.
  std::optional<Message> ask(const protocol::MessageView& message,
                             const protocol::Properties& properties, Duration timeout,
                             ResultHandler on_result, ReplyHandler on_reply);
  bool flush(Duration timeout);
  std::uint64_t unacknowledged();
  std::string request(std::string_view command, const RequestArguments& arguments,
                      Duration timeout);

  MailboxPtr subscribe(std::string_view pattern, MessageHandler on_message,
                       SubscribeOptions options);
  bool wait_confirmed(Mailbox& mailbox, Duration timeout);
  std::vector<std::string> unreachable(const Mailbox& mailbox);
  /// What pull() does once it has told of a gap or a budget.
  enum class AfterNotice : std::uint8_t { go_on, stop };
  std::optional<Message> pull(Mailbox& mailbox, Duration timeout, AfterNotice after);
  int descriptor(Mailbox& mailbox);
  void settle(const Message& job, const Settlement& settlement);
  bool has_history(const Mailbox& mailbox);
  bool durable(const Mailbox& mailbox);
  bool finished(const Mailbox& mailbox);
  /// `for_good` when the handle goes too.
  void unsubscribe(const MailboxPtr& mailbox, bool for_good);
  MailboxPtr run_query(std::string_view sql, const QueryOptions& options, MessageHandler on_result);

  CloseResult close(Duration timeout);
  /// Closes, and reports any loss, unless the application has closed already.
  void close_unattended();

  /// The callback thread's main loop.
  void run_callbacks();

  [[nodiscard]] const ClientOptions& options() const { return options_; }

 private:
  /// The I/O thread, which is the other half of this class.
  friend class Driver;

  /// `finishing` waits for the handler of a job, so that its verdict is not lost.
  enum class Phase : std::uint8_t { running, flushing, finishing, leaving, closed };

  struct Broker {
    protocol::Address address;
    /// Why the last attempt failed.
    std::string failure;
    bool rejected = false;
  };

  void check_running() const;
  /// Whether the last attempt at every broker failed in authentication.
  [[nodiscard]] bool rejected() const { return !rejection_.empty(); }
  void check_not_rejected() const;
  MailboxPtr open(SubscriptionSpec spec, MessageHandler on_message, SubscribeOptions options);
  /// The next of the messages at the front of its inbox, if any is left.
  std::optional<Message> take(Mailbox& mailbox, MessageCursor& messages);
  /// A callback must not wait for a broker that may never return while unsubscribe() waits for it.
  [[nodiscard]] bool must_not_wait() const;
  /// Call after anything that may have given the session something to write.
  void wake_writer();
  [[nodiscard]] std::string describe_failures() const;

  const ClientOptions options_;

  std::mutex mutex_;
  /// Only the I/O thread replaces it.
  std::unique_ptr<Transport> transport_;
  /// Signals every change but those of one subscription, whose mailbox has its own.
  std::condition_variable changed_;
  Phase phase_ = Phase::running;
  Session session_;
  Callbacks callbacks_{options_};
  Mailboxes mailboxes_{session_, callbacks_};
  std::map<RequestId, Answered> answers_;
  Asks asks_{session_, callbacks_, options_.reply_prefix};
  PulledJobs pulled_{session_};
  /// How many of the session's verdicts on jobs the transport has written, or are void.
  std::uint64_t verdicts_sent_ = 0;

  std::vector<Broker> brokers_;
  ConnectionEvent connection_;
  std::string rejection_;
  /// The messages that were refused since flush() last said so, and why the first was.
  std::optional<PublishRefused> refused_;
  bool ever_connected_ = false;
  /// How many attempts failed outright, and whether any timed out instead.
  std::size_t refusals_ = 0;
  bool timed_out_ = false;
  /// The I/O thread has nothing to write and will not look again unless it is woken.
  bool writer_idle_ = false;
};

}  // namespace plait::client
