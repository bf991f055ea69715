// Client.publish and Client.ask. A publish that may not wait keeps the GIL, since releasing it
// would cost more than the copy.
#include <vector>

#include "classes.hpp"

namespace plait::python {
namespace {

plait_attribute attribute_of(PyObject* pair) {
  PyObject *name = nullptr, *value = nullptr;
  checked(PyArg_ParseTuple(pair, "OO", &name, &value));
  if (!PyUnicode_Check(name)) {
    PyErr_Format(PyExc_TypeError, "an attribute's name is a str, not %R", Py_TYPE(name));
    throw Raised();
  }
  const plait_view key = view_of(name);
  if (value == Py_None) return {key, PLAIT_NULL, {}};
  if (PyBool_Check(value)) return {key, PLAIT_BOOLEAN, {.boolean = value == Py_True}};
  if (PyUnicode_Check(value)) return {key, PLAIT_TEXT, {.text = view_of(value)}};
  if (PyFloat_Check(value)) return {key, PLAIT_REAL, {.real = PyFloat_AsDouble(value)}};
  if (!PyIndex_Check(value)) {
    PyErr_Format(PyExc_TypeError, "the attribute %.80R is %R, not str, int, float, bool or None",
                 name, Py_TYPE(value));
    throw Raised();
  }
  int overflow = 0;
  const long long integer = PyLong_AsLongLongAndOverflow(value, &overflow);
  checked(integer != -1 || PyErr_Occurred() == nullptr);
  if (overflow != 0) raise(PLAIT_BAD_INPUT, "an attribute's integer has to fit in 64 bits");
  return {key, PLAIT_INTEGER, {.integer = integer}};
}

/// The options of one message. They borrow from tuples, which no other thread can change.
class Envelope {
 public:
  explicit Envelope(PyObject* packed) {
    if (packed == Py_None) return;
    plait_properties& properties = options.properties;
    PyObject* pairs = nullptr;
    int retain = 0, utf8 = 0;
    long long expiry = 0;
    checked(PyArg_ParseTuple(packed, "O!pO&O&O&LpO&", &PyTuple_Type, &pairs, &retain, to_view,
                             &properties.content_type, to_view, &properties.response_topic, to_view,
                             &properties.correlation_data, &expiry, &utf8, to_view,
                             &properties.id));
    options.retain = retain != 0;
    properties.payload_is_utf8 = utf8 != 0;
    properties.expires = expiry >= 0;
    properties.expiry_seconds = static_cast<std::uint32_t>(expiry);
    for (Py_ssize_t at = 0; at < PyTuple_Size(pairs); ++at)
      attributes_.push_back(attribute_of(PyTuple_GetItem(pairs, at)));
    options.attributes = attributes_.data();
    options.attribute_count = attributes_.size();
  }

  plait_publish_options options{};

 private:
  std::vector<plait_attribute> attributes_;
};

/// The context of a handler is a CallPtr, which the handler owns.
void finish_owned(void* context, Outcome outcome) {
  const std::unique_ptr<CallPtr> call(static_cast<CallPtr*>(context));
  (*call)->finish(std::move(outcome));
}

void handle_result(void* context, plait_outcome outcome, const char* reason) {
  finish_owned(context, {outcome == PLAIT_OUTCOME_REFUSED ? PLAIT_REFUSED : PLAIT_OK, reason,
                         static_cast<std::uint64_t>(outcome)});
}

void handle_reply(void* context, plait_status status, const char* cause, plait_message* reply) {
  finish_owned(context, {.status = status, .text = cause, .reply = MessagePtr(reply)});
}

}  // namespace

PyObject* publish(PyObject* client, PyObject* arguments) {
  const char* topic = nullptr;
  plait_view payload{};
  PyObject* packed = Py_None;
  int tracked = 0;
  long long timeout = 0;
  checked(PyArg_ParseTuple(arguments, "sO&|OpL:publish", &topic, to_view, &payload, &packed,
                           &tracked, &timeout));
  plait_client* const handle = handle_of(client);
  Envelope envelope(packed);
  CallPtr call;
  if (tracked != 0) {
    call = std::make_shared<Call>(link_of(client)->events());
    envelope.options.on_result = handle_result;
    envelope.options.context = new CallPtr(call);
  }
  const auto offer = [&] {
    return plait_publish(handle, topic, payload, &envelope.options, timeout);
  };
  const plait_status status = timeout > 0 ? without_gil(offer) : offer();
  if (status == PLAIT_OK) return call ? make_call(std::move(call)) : PyBool_FromLong(1);
  delete static_cast<CallPtr*>(envelope.options.context);
  if (status != PLAIT_TIMEOUT) check(status);
  return PyBool_FromLong(0);
}

PyObject* ask(PyObject* client, PyObject* arguments) {
  const char* topic = nullptr;
  plait_view payload{};
  PyObject* packed = nullptr;
  long long timeout = 0;
  checked(PyArg_ParseTuple(arguments, "sO&OL:ask", &topic, to_view, &payload, &packed, &timeout));
  plait_client* const handle = handle_of(client);
  const Envelope envelope(packed);
  auto call = std::make_shared<Call>(link_of(client)->events());
  auto* context = new CallPtr(call);
  const plait_status status = without_gil([&] {
    return plait_ask_async(handle, topic, payload, &envelope.options, timeout, handle_reply,
                           context);
  });
  if (status != PLAIT_OK) delete context;
  check(status);
  return make_call(std::move(call));
}

}  // namespace plait::python
