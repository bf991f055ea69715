// Subscriptions, and queries, whose results come as a subscription.
#include "boundary.hpp"
#include "protocol/moment.hpp"

using namespace plait::c;
using std::chrono::nanoseconds;

namespace {

static_assert(PLAIT_GAP_QUERY_LOSS == static_cast<int>(plait::GapCause::query_loss));

std::string moment_of(const char* given) {
  const std::string text = or_empty(given);
  return plait::protocol::resolve_moment(text, std::chrono::system_clock::now()).value_or(text);
}

std::function<void(const plait::Gap&)> gap_handler(plait_gap_handler handler, void* context) {
  if (handler == nullptr) return nullptr;
  return [handler, context](const plait::Gap& gap) {
    const std::string summary = to_string(gap);
    const plait_gap told{static_cast<plait_gap_cause>(gap.cause), gap.count, gap.origin.c_str(),
                         gap.reason.c_str(), summary.c_str()};
    handler(context, &told);
  };
}

plait::SubscribeOptions subscribe_options(const plait_subscribe_options& given) {
  plait::SubscribeOptions options{.filter = or_empty(given.filter),
                                  .on_gap = gap_handler(given.on_gap, given.context),
                                  .group = or_empty(given.group),
                                  .retained = !given.skip_retained,
                                  .from = moment_of(given.from),
                                  .name = or_empty(given.name),
                                  .latest = given.latest,
                                  .manual_ack = given.manual_ack};
  if (given.budget != 0) options.budget = nanoseconds(given.budget);
  if (const auto handler = given.on_budget) {
    options.on_budget = [handler, context = given.context](const plait::BudgetNotice& notice) {
      const std::string summary = to_string(notice);
      const plait_budget_notice told{notice.origin.c_str(), notice.met, notice.budget.count(),
                                     notice.fastest.count(), summary.c_str()};
      handler(context, &told);
    };
  }
  return options;
}

plait::QueryOptions query_options(const plait_query_options* given) {
  if (given == nullptr) return {};
  return {.lateness = nanoseconds(given->lateness),
          .idle = nanoseconds(given->idle),
          .on = or_empty(given->on),
          .from = moment_of(given->from),
          .until = moment_of(given->until),
          .spread = given->spread,
          .corrections = nanoseconds(given->corrections),
          .on_gap = gap_handler(given->on_gap, given->context)};
}

/// Throws BadInput for null.
template <class Handle>
auto& subscription_of(Handle* handle) {
  return required(handle, "the subscription")->subscription;
}

plait_status waited_in_vain(const plait::Subscription& subscription, const char* cause) {
  if (subscription.active() && !subscription.finished()) return fail(PLAIT_TIMEOUT, cause);
  // A refusal that came just after the wait is no ordinary end. This throws it.
  std::ignore = subscription.wait_confirmed({});
  return fail(PLAIT_ENDED, "the subscription has ended");
}

template <class Pull>
plait_status hand_over(plait_subscription* subscription, plait_message** message,
                       const Pull& pull) {
  return guarded([&] {
    plait_message*& taken = cleared(message);
    std::optional<plait::Message> next = pull(subscription_of(subscription));
    if (!next) return waited_in_vain(subscription->subscription, "no message came in time");
    taken = new plait_message{std::move(*next)};
    return PLAIT_OK;
  });
}

}  // namespace

plait_status plait_subscribe(plait_client* client, const char* pattern,
                             const plait_subscribe_options* options,
                             plait_subscription** subscription) {
  return guarded([&] {
    plait_subscription*& made = cleared(subscription);
    made = new plait_subscription{
        required(client, "the client")
            ->client.subscribe(required(pattern, "the pattern"),
                               subscribe_options(options ? *options : plait_subscribe_options{}))};
  });
}

plait_status plait_wait_confirmed(plait_subscription* subscription, plait_duration timeout) {
  return guarded([&] {
    if (subscription_of(subscription).wait_confirmed(nanoseconds(timeout))) return PLAIT_OK;
    return waited_in_vain(subscription->subscription, "the subscription is not confirmed yet");
  });
}

plait_status plait_unreachable(const plait_subscription* subscription, char** names) {
  return guarded([&] {
    char*& copy = cleared(names);
    std::string lines;
    for (const std::string& name : subscription_of(subscription).unreachable())
      lines += name + '\n';
    copy = copy_of(lines);
  });
}

plait_status plait_next(plait_subscription* subscription, plait_duration timeout,
                        plait_message** message) {
  return hand_over(subscription, message,
                   [&](plait::Subscription& from) { return from.next(nanoseconds(timeout)); });
}

plait_status plait_poll(plait_subscription* subscription, plait_message** message) {
  return hand_over(subscription, message, [](plait::Subscription& from) { return from.poll(); });
}

plait_status plait_descriptor(plait_subscription* subscription, int* descriptor) {
  return guarded([&] {
    *required(descriptor, "the place for the result") = subscription_of(subscription).descriptor();
  });
}

plait_status plait_position(const plait_subscription* subscription, char** position) {
  return guarded([&] {
    char*& copy = cleared(position);
    copy = copy_of(subscription_of(subscription).position());
  });
}

plait_status plait_acknowledge(plait_subscription* subscription, plait_duration timeout) {
  return guarded([&] { subscription_of(subscription).acknowledge(nanoseconds(timeout)); });
}

bool plait_has_history(const plait_subscription* subscription) {
  return subscription != nullptr && subscription->subscription.has_history();
}

bool plait_durable(const plait_subscription* subscription) {
  return subscription != nullptr && subscription->subscription.durable();
}

bool plait_finished(const plait_subscription* subscription) {
  return subscription != nullptr && subscription->subscription.finished();
}

bool plait_active(const plait_subscription* subscription) {
  return subscription != nullptr && subscription->subscription.active();
}

void plait_unsubscribe(plait_subscription* subscription) {
  if (subscription) guarded([&] { subscription->subscription.unsubscribe(); });
}

void plait_subscription_free(plait_subscription* subscription) {
  delete subscription;
}

plait_query_options plait_query_defaults() {
  const plait::QueryOptions defaults;
  return {.lateness = defaults.lateness.count(),
          .idle = defaults.idle.count(),
          .corrections = defaults.corrections.count()};
}

plait_status plait_create_query(plait_client* client, const char* name, const char* sql,
                                const char* into, const plait_query_options* options) {
  return guarded([&] {
    required(client, "the client")
        ->client.create_query(required(name, "the name"), required(sql, "the statement"),
                              required(into, "the topic"), query_options(options));
  });
}

plait_status plait_run_query(plait_client* client, const char* sql,
                             const plait_query_options* options, plait_subscription** results) {
  return guarded([&] {
    plait_subscription*& made = cleared(results);
    made = new plait_subscription{
        required(client, "the client")
            ->client.run_query(required(sql, "the statement"), query_options(options))};
  });
}
