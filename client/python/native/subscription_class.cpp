// The class Subscription. It takes a message from the SDK only when Python asks for one, and never
// waits: Python waits on the descriptor. So the SDK's handlers run under the GIL, which guards all
// that is here.
#include <optional>
#include <utility>

#include "classes.hpp"

namespace plait::python {
namespace {

struct Notice {
  bool is_gap;
  /// A gap's cause and count, or whether a budget is met, the budget and the fastest path.
  int kind;
  long long first, second;
  std::string origin, reason, summary;
};

/// No message is taken from the SDK while a notice waits for Python.
struct Inbox {
  std::shared_ptr<plait_subscription> subscription;
  std::optional<Notice> notice;
  bool ended = false;
};

struct SubscriptionState {
  /// Also ends a Call that waits for the confirmation.
  ~SubscriptionState() { plait_unsubscribe(inbox->subscription.get()); }

  Owned client;
  Owned message_class;
  std::unique_ptr<Inbox> inbox;
};

PyObject* subscription_class = nullptr;

void handle_gap(void* inbox, const plait_gap* gap) {
  static_cast<Inbox*>(inbox)->notice = {
      true,        gap->cause,  static_cast<long long>(gap->count), 0, gap->origin,
      gap->reason, gap->summary};
}

void handle_budget(void* inbox, const plait_budget_notice* notice) {
  static_cast<Inbox*>(inbox)->notice = {
      false, notice->met, notice->budget, notice->fastest, notice->origin, "", notice->summary};
}

/// `open` gets the handlers' context, and the place for the subscription.
template <class Open>
PyObject* make_subscription(PyObject* client, PyObject* type, const Open& open) {
  check_message_class(type);
  auto inbox = std::make_unique<Inbox>();
  plait_subscription* made = nullptr;
  check(open(inbox.get(), &made));
  inbox->subscription.reset(made, plait_subscription_free);
  return Object<SubscriptionState>::make(subscription_class, Owned(Py_NewRef(client)),
                                         Owned(Py_NewRef(type)), std::move(inbox));
}

Inbox& inbox_of(PyObject* self) {
  return *usable<SubscriptionState>(self).inbox;
}

PyObject* take(PyObject* self) {
  const auto& state = usable<SubscriptionState>(self);
  Inbox& inbox = *state.inbox;
  if (inbox.notice) return make_none();
  plait_message* message = nullptr;
  const plait_status status = plait_poll(inbox.subscription.get(), &message);
  if (message != nullptr)
    return make_message(state.message_class.get(), MessagePtr(message), state.client.get());
  inbox.ended = status == PLAIT_ENDED;
  // A failure lasts, so a notice can go first.
  if (status != PLAIT_TIMEOUT && !inbox.ended && !inbox.notice) check(status);
  return make_none();
}

PyObject* take_notice(PyObject* self) {
  const std::optional<Notice> notice = std::exchange(inbox_of(self).notice, std::nullopt);
  if (!notice) return make_none();
  return Py_BuildValue("NiLLNNN", PyBool_FromLong(notice->is_gap), notice->kind, notice->first,
                       notice->second, make_text(notice->origin), make_text(notice->reason),
                       make_text(notice->summary));
}

PyObject* ended(PyObject* self) {
  return PyBool_FromLong(inbox_of(self).ended);
}

PyObject* confirm(PyObject* self) {
  const auto& state = usable<SubscriptionState>(self);
  return make_call(link_of(state.client.get())->start([subscription = state.inbox->subscription] {
    const plait_status status = plait_wait_confirmed(subscription.get(), PLAIT_FOREVER);
    const bool answered = status == PLAIT_ENDED && plait_active(subscription.get());
    return outcome_of(answered ? PLAIT_OK : status);
  }));
}

PyObject* subscription_descriptor(PyObject* self) {
  int descriptor = -1;
  check(plait_descriptor(inbox_of(self).subscription.get(), &descriptor));
  return PyLong_FromLong(descriptor);
}

PyObject* position(PyObject* self) {
  char* text = nullptr;
  check(plait_position(inbox_of(self).subscription.get(), &text));
  return make_text(adopt_text(text));
}

PyObject* unreachable(PyObject* self) {
  char* names = nullptr;
  check(plait_unreachable(inbox_of(self).subscription.get(), &names));
  return make_text(adopt_text(names));
}

template <bool (*test)(const plait_subscription*)>
PyObject* holds(PyObject* self) {
  return PyBool_FromLong(test(inbox_of(self).subscription.get()));
}

PyObject* unsubscribe(PyObject* self) {
  plait_unsubscribe(inbox_of(self).subscription.get());
  return make_none();
}

PyMethodDef subscription_methods[] = {method<take>("take"),
                                      method<take_notice>("take_notice"),
                                      method<ended>("ended"),
                                      method<confirm>("confirm"),
                                      method<subscription_descriptor>("fileno"),
                                      method<position>("position"),
                                      method<unreachable>("unreachable"),
                                      method<holds<plait_has_history>>("has_history"),
                                      method<holds<plait_durable>>("durable"),
                                      method<holds<plait_active>>("active"),
                                      method<holds<plait_finished>>("finished"),
                                      method<unsubscribe>("unsubscribe"),
                                      {}};

}  // namespace

void add_subscription_class(PyObject* module) {
  subscription_class =
      add_class<SubscriptionState>(module, "plait._native.Subscription", subscription_methods);
}

PyObject* subscribe(PyObject* client, PyObject* arguments) {
  PyObject* type = nullptr;
  const char* pattern = nullptr;
  plait_subscribe_options options{
      .manual_ack = true, .on_gap = handle_gap, .on_budget = handle_budget};
  long long budget = 0;
  int retained = 0, latest = 0;
  checked(PyArg_ParseTuple(arguments, "OszLzpszp:subscribe", &type, &pattern, &options.filter,
                           &budget, &options.group, &retained, &options.from, &options.name,
                           &latest));
  options.budget = budget;
  options.skip_retained = retained == 0;
  options.latest = latest != 0;
  return make_subscription(client, type, [&](Inbox* inbox, plait_subscription** made) {
    options.context = inbox;
    return plait_subscribe(handle_of(client), pattern, &options, made);
  });
}

PyObject* run_query(PyObject* client, PyObject* arguments) {
  PyObject* type = nullptr;
  const char *sql = nullptr, *from = nullptr, *until = nullptr;
  long long lateness = 0, idle = 0, corrections = 0;
  int spread = 0;
  checked(PyArg_ParseTuple(arguments, "OsLLLssp:run_query", &type, &sql, &lateness, &idle,
                           &corrections, &from, &until, &spread));
  return make_subscription(client, type, [&](Inbox* inbox, plait_subscription** made) {
    const plait_query_options options{lateness, idle,        corrections, from, nullptr,
                                      until,    spread != 0, handle_gap,  inbox};
    return plait_run_query(handle_of(client), sql, &options, made);
  });
}

}  // namespace plait::python
