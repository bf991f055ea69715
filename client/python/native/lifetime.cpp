#include "lifetime.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include <openssl/crypto.h>
#include <pthread.h>

namespace plait::python {
namespace {

/// For the farewell to the broker, which follows the flush.
constexpr std::chrono::seconds farewell_allowance(1);

/// What exit has to see to. It is never freed, as threads may outlast static destructors.
struct Registry {
  struct Entry {
    std::weak_ptr<Link> link;
    std::weak_ptr<Events> events;
  };

  unsigned generation = 0;
  std::mutex mutex;
  std::vector<Entry> entries;
  /// The threads that close or free a client.
  std::size_t leaving = 0;
  /// The threads that connect with TLS. They cannot be stopped, and OpenSSL frees its tables at
  /// exit, so they get the time to read certificates and shake hands.
  std::size_t securing = 0;
  std::condition_variable left;
};

Registry* registry = new Registry;

/// Exit need no longer wait for this thread. OpenSSL would otherwise free the thread's state as it
/// ends, perhaps while its exit function frees the same.
void sign_off(std::size_t Registry::* count) {
  OPENSSL_thread_stop();
  const std::scoped_lock lock(registry->mutex);
  --(registry->*count);
  registry->left.notify_all();
}

/// Runs `work`, and drops `link`, on a thread that exit waits for.
void leave(std::shared_ptr<Link> link, std::function<void(Link&)> work) {
  const std::scoped_lock lock(registry->mutex);
  std::thread([link = std::move(link), work = std::move(work)]() mutable {
    work(*link);
    work = nullptr;
    link.reset();
    sign_off(&Registry::leaving);
  }).detach();
  ++registry->leaving;
}

class Securing {
 public:
  Securing() {
    const std::scoped_lock lock(registry->mutex);
    ++registry->securing;
  }
  Securing(const Securing&) = delete;
  Securing& operator=(const Securing&) = delete;
  ~Securing() { sign_off(&Registry::securing); }
};

/// The last resort: if a thread is still connecting when the process exits, that ends at once, with
/// its status, before the exit function of OpenSSL can run.
void spare_openssl_at_exit() {
#ifdef __GLIBC__
  const auto leave_at_once = [](int status, void* /*context*/) {
    if (const std::scoped_lock lock(registry->mutex); registry->securing == 0) return;
    std::fflush(nullptr);
    std::_Exit(status);
  };
  on_exit(leave_at_once, nullptr);
#endif
}

}  // namespace

unsigned generation() {
  return registry->generation;
}

void watch_forks() {
  pthread_atfork(nullptr, nullptr, [] { registry = new Registry{registry->generation + 1}; });
}

void close_all() {
  std::unique_lock lock(registry->mutex);
  const std::vector<Registry::Entry> entries = registry->entries;
  lock.unlock();

  plait_duration longest = 0;
  for (const Registry::Entry& entry : entries) {
    if (std::shared_ptr<Link> link = entry.link.lock()) {
      if (link->client() != nullptr) longest = std::max(longest, link->close_timeout());
      Link::release(std::move(link));
    }
  }
  const auto soon = std::chrono::steady_clock::now() + farewell_allowance;
  lock.lock();
  registry->left.wait_until(lock, soon + std::chrono::nanoseconds(longest),
                            [] { return registry->leaving == 0; });
  if (!registry->left.wait_until(lock, soon, [] { return registry->securing == 0; }))
    spare_openssl_at_exit();
  lock.unlock();
  for (const Registry::Entry& entry : entries) {
    if (const auto events = entry.events.lock()) events->print_failures();
  }
}

std::shared_ptr<Link> Link::make(plait_duration close_timeout) {
  auto link = std::make_shared<Link>(close_timeout);
  const std::scoped_lock lock(registry->mutex);
  std::erase_if(registry->entries, [](const auto& entry) { return entry.events.expired(); });
  registry->entries.push_back({link, link->events()});
  return link;
}

Link::~Link() {
  plait_client_free(client_);
}

CallPtr Link::start(std::function<Outcome()> work) {
  auto call = std::make_shared<Call>(events_);
  std::thread([self = shared_from_this(), call, work = std::move(work)]() mutable {
    // What the work holds goes before the client does.
    call->finish(std::exchange(work, nullptr)());
  }).detach();
  return call;
}

Outcome Link::connect(plait_client_options options) {
  std::optional<Securing> securing;
  if (options.tls) securing.emplace();
  if (const std::scoped_lock lock(mutex_); closing_) return {PLAIT_CLOSED, "the client is closed"};
  options.close_timeout = close_timeout_;
  options.context = events_.get();
  options.on_connection = [](void* events, const plait_connection* connection) {
    static_cast<Events*>(events)->post(ConnectionChange(*connection));
  };
  options.on_error = [](void* events, plait_status status, const char* cause) {
    static_cast<Events*>(events)->post(Failure{status, cause});
  };
  plait_client* made = nullptr;
  if (const plait_status status = plait_connect(&options, &made)) return outcome_of(status);
  if (const std::scoped_lock lock(mutex_); !closing_) {
    client_ = made;
    return {};
  }
  plait_client_free(made);
  return {PLAIT_CLOSED, "the client is closed"};
}

CallPtr Link::close(plait_duration timeout) {
  const std::scoped_lock lock(mutex_);
  if (!closing_) {
    const auto call = std::make_shared<Call>(events_);
    leave(shared_from_this(),
          [call, timeout](Link& link) { call->finish(link.close_now(timeout)); });
    closing_ = call;
  }
  return closing_;
}

Outcome Link::close_now(plait_duration timeout) {
  // Once close() has let go of the lock, connect() sets no client any more.
  std::unique_lock lock(mutex_);
  lock.unlock();
  Outcome outcome;
  if (client_ != nullptr) plait_close(client_, timeout, &outcome.number);
  if (outcome.number > 0) {
    events_->post(Failure{PLAIT_CONNECTION_ERROR,
                          "closed with " + std::to_string(outcome.number) + " published message" +
                              (outcome.number == 1 ? "" : "s") + " not acknowledged"});
  }
  events_->post(Closed{});
  return outcome;
}

void Link::release(std::shared_ptr<Link> link) {
  try {
    link->close(link->close_timeout_);
    // Freeing can wait too, for a name that is being resolved.
    if (link->client() != nullptr) leave(std::move(link), [](Link& /*link*/) {});
  } catch (const std::system_error&) {
    // With no thread to spare, the destructor closes on this one.
    link.reset();
  }
}

}  // namespace plait::python
