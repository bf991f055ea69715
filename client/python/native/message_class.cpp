// The class Message, which the public ones derive from. It converts only what is asked for.
#include <vector>

#include "classes.hpp"

namespace plait::python {
namespace {

struct MessageState {
  MessagePtr message;
  /// Keeps the client of a job open until that is settled.
  Owned client;
};

PyObject* message_class = nullptr;

/// Reading takes no lock, so it works after a fork too.
const plait_message* readable(PyObject* self) {
  return Object<MessageState>::of(self).state.message.get();
}

plait_message_info info(PyObject* self) {
  return plait_message_get_info(readable(self));
}

template <class Item>
std::vector<Item> all_of(size_t (*list)(const plait_message*, Item*, size_t), PyObject* self) {
  std::vector<Item> items(list(readable(self), nullptr, 0));
  list(readable(self), items.data(), items.size());
  return items;
}

PyObject* make_value(const plait_attribute& attribute) {
  switch (attribute.type) {
    case PLAIT_BOOLEAN:
      return PyBool_FromLong(attribute.value.boolean);
    case PLAIT_INTEGER:
      return checked(PyLong_FromLongLong(attribute.value.integer));
    case PLAIT_REAL:
      return checked(PyFloat_FromDouble(attribute.value.real));
    case PLAIT_TEXT:
      return make_text(attribute.value.text);
    default:
      return make_none();
  }
}

PyObject* topic(PyObject* self) {
  return make_text(plait_message_topic(readable(self)));
}

PyObject* payload(PyObject* self) {
  return make_bytes(plait_message_payload(readable(self)));
}

PyObject* attributes(PyObject* self) {
  Owned values(checked(PyDict_New()));
  for (const plait_attribute& attribute : all_of(plait_message_attributes, self)) {
    const Owned name(make_text(attribute.name));
    const Owned value(make_value(attribute));
    checked(PyDict_SetItem(values.get(), name.get(), value.get()) == 0);
  }
  return values.release();
}

PyObject* path(PyObject* self) {
  Owned names(checked(PyList_New(0)));
  for (const plait_view broker : all_of(plait_message_path, self))
    checked(PyList_Append(names.get(), Owned(make_text(broker)).get()) == 0);
  return names.release();
}

template <plait_view plait_properties::* field>
PyObject* text_property(PyObject* self) {
  return make_text(info(self).properties.*field);
}

template <plait_view plait_properties::* field>
PyObject* bytes_property(PyObject* self) {
  return make_bytes(info(self).properties.*field);
}

PyObject* expiry(PyObject* self) {
  const plait_properties properties = info(self).properties;
  return properties.expires ? PyLong_FromUnsignedLong(properties.expiry_seconds) : make_none();
}

PyObject* payload_is_utf8(PyObject* self) {
  return PyBool_FromLong(info(self).properties.payload_is_utf8);
}

PyObject* retained(PyObject* self) {
  return PyBool_FromLong(info(self).retained);
}

PyObject* latency(PyObject* self) {
  return PyFloat_FromDouble(static_cast<double>(info(self).latency) / PLAIT_SECOND);
}

PyObject* time_ns(PyObject* self) {
  return PyLong_FromLongLong(info(self).time);
}

PyObject* publish_id(PyObject* self) {
  const plait_message_info got = info(self);
  return Py_BuildValue("KK", got.publisher, got.sequence);
}

PyObject* origin_id(PyObject* self) {
  const plait_message_info got = info(self);
  return Py_BuildValue("KKK", got.origin, got.incarnation, got.offset);
}

PyObject* tries(PyObject* self) {
  return PyLong_FromUnsignedLong(plait_message_tries(readable(self)));
}

PyObject* ack(PyObject* self) {
  auto& job = usable<MessageState>(self);
  check(plait_ack(job.message.get()));
  job.client.reset();
  return make_none();
}

PyObject* refuse(PyObject* self, PyObject* arguments) {
  const char* reason = nullptr;
  checked(PyArg_ParseTuple(arguments, "s", &reason));
  auto& job = usable<MessageState>(self);
  check(plait_refuse(job.message.get(), reason));
  job.client.reset();
  return make_none();
}

PyObject* extend(PyObject* self, PyObject* arguments) {
  long long time = 0;
  checked(PyArg_ParseTuple(arguments, "L", &time));
  check(plait_extend(usable<MessageState>(self).message.get(), time));
  return make_none();
}

PyMethodDef message_methods[] = {
    method<ack>("_ack"), method<refuse>("_refuse"), method<extend>("_extend"), {}};

PyGetSetDef message_properties[] = {
    property<topic>("topic", "The topic that it was published on."),
    property<payload>("payload", "The payload, as bytes."),
    property<attributes>("attributes", "A new dict of its attributes."),
    property<path>("path", "The names of the brokers that it passed, from its origin on."),
    property<text_property<&plait_properties::content_type>>("content_type",
                                                             "As published, or None."),
    property<text_property<&plait_properties::response_topic>>("response_topic",
                                                               "Where to answer, or None."),
    property<bytes_property<&plait_properties::correlation_data>>(
        "correlation_data", "Bytes for the answer to carry, or None."),
    property<text_property<&plait_properties::id>>("id",
                                                   "The id that its publisher chose, or None."),
    property<expiry>("expiry", "For how many seconds it may be kept, or None."),
    property<payload_is_utf8>("payload_is_utf8", "Whether its publisher said so."),
    property<retained>("retained", "Whether it was retained from before the subscription."),
    property<latency>("latency",
                      "Seconds from its origin taking it to the last broker sending it."),
    property<time_ns>("time_ns", "When its origin took it, in nanoseconds since 1970."),
    property<publish_id>("publish_id", "Its publisher, and its number there. A retry keeps them."),
    property<origin_id>("origin_id",
                        "Its origin, that broker's incarnation, and its number there."),
    property<tries>("tries", "For a job, the number of this try, from 1. Otherwise 0."),
    {}};

}  // namespace

void add_message_class(PyObject* module) {
  message_class =
      add_class<MessageState>(module, "plait._native.Message", message_methods, message_properties);
}

void check_message_class(PyObject* type) {
  if (!PyType_Check(type) || !PyType_IsSubtype(reinterpret_cast<PyTypeObject*>(type),
                                               reinterpret_cast<PyTypeObject*>(message_class))) {
    raise(PLAIT_BAD_INPUT, "that is no class of messages");
  }
}

PyObject* make_message(PyObject* type, MessagePtr message, PyObject* client) {
  Owned kept(plait_message_tries(message.get()) > 0 ? Py_XNewRef(client) : nullptr);
  return Object<MessageState>::make(type, std::move(message), std::move(kept));
}

}  // namespace plait::python
