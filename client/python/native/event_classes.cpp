// The classes Call and Events.
#include "classes.hpp"

namespace plait::python {
namespace {

using EventsPtr = std::shared_ptr<Events>;

PyObject* call_class = nullptr;
PyObject* events_class = nullptr;

PyObject* wait_for_call(PyObject* self, PyObject* arguments) {
  long long timeout = 0;
  checked(PyArg_ParseTuple(arguments, "L", &timeout));
  Call& call = *usable<CallPtr>(self);
  if (call.outcome() != nullptr || timeout == 0) return PyBool_FromLong(call.outcome() != nullptr);
  return PyBool_FromLong(without_gil([&] { return call.wait(std::chrono::nanoseconds(timeout)); }));
}

PyObject* watch_call(PyObject* self, PyObject* arguments) {
  unsigned long long token = 0;
  checked(PyArg_ParseTuple(arguments, "K", &token));
  usable<CallPtr>(self)->watch(token);
  return make_none();
}

/// Throws the call's failure.
Outcome& success_of(PyObject* self) {
  Outcome* outcome = usable<CallPtr>(self)->outcome();
  if (outcome == nullptr) raise(PLAIT_TIMEOUT, "the call is not done");
  if (outcome->status != PLAIT_OK) raise(outcome->status, outcome->text);
  return *outcome;
}

PyObject* call_text(PyObject* self) {
  return make_text(success_of(self).text);
}

PyObject* call_number(PyObject* self) {
  return PyLong_FromUnsignedLongLong(success_of(self).number);
}

PyObject* call_reply(PyObject* self, PyObject* arguments) {
  PyObject* type = nullptr;
  checked(PyArg_ParseTuple(arguments, "O", &type));
  check_message_class(type);
  return make_message(type, std::move(success_of(self).reply), nullptr);
}

PyObject* events_descriptor(PyObject* self) {
  return PyLong_FromLong(usable<EventsPtr>(self)->descriptor());
}

PyObject* take_event(PyObject* self) {
  const std::optional<Event> event = usable<EventsPtr>(self)->take();
  if (!event) return make_none();
  if (const auto* change = std::get_if<ConnectionChange>(&*event)) return make_connection(*change);
  if (const auto* failure = std::get_if<Failure>(&*event))
    return make_error(failure->status, failure->cause);
  const auto* completion = std::get_if<Completion>(&*event);
  return PyLong_FromUnsignedLongLong(completion ? completion->token : 0);
}

PyMethodDef call_methods[] = {method<wait_for_call>("wait"), method<watch_call>("watch"),
                              method<call_text>("text"),     method<call_number>("number"),
                              method<call_reply>("reply"),   {}};

PyMethodDef events_methods[] = {
    method<events_descriptor>("fileno"), method<take_event>("take"), {}};

}  // namespace

void add_event_classes(PyObject* module) {
  call_class = add_class<CallPtr>(module, "plait._native.Call", call_methods);
  events_class = add_class<EventsPtr>(module, "plait._native.Events", events_methods);
}

PyObject* make_call(CallPtr call) {
  return Object<CallPtr>::make(call_class, std::move(call));
}

PyObject* make_events(EventsPtr events) {
  return Object<EventsPtr>::make(events_class, std::move(events));
}

PyObject* make_connection(const ConnectionChange& change) {
  return Py_BuildValue("NNNNNN", PyBool_FromLong(change.connected), make_text(change.address),
                       make_text(change.broker), PyBool_FromLong(change.resumed),
                       make_text(change.reason), PyBool_FromLong(change.handed_over));
}

}  // namespace plait::python
