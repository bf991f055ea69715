// The extension's classes, as far as they make and use each other.
#pragma once

#include "binding.hpp"

namespace plait::python {

void add_message_class(PyObject* module);
/// `type` derives from Message. `client` is kept until a job is settled, and may be null.
PyObject* make_message(PyObject* type, MessagePtr message, PyObject* client);
/// Throws unless it derives from Message.
void check_message_class(PyObject* type);

void add_event_classes(PyObject* module);
PyObject* make_call(CallPtr call);
PyObject* make_events(std::shared_ptr<Events> events);
PyObject* make_connection(const ConnectionChange& change);

void add_client_class(PyObject* module);
PyObject* make_client(PyObject* module, PyObject* arguments);
const std::shared_ptr<Link>& link_of(PyObject* client);
/// Throws unless it has connected.
plait_client* handle_of(PyObject* client);

/// These are methods of Client.
PyObject* publish(PyObject* client, PyObject* arguments);
PyObject* ask(PyObject* client, PyObject* arguments);
PyObject* subscribe(PyObject* client, PyObject* arguments);
PyObject* run_query(PyObject* client, PyObject* arguments);

void add_subscription_class(PyObject* module);

}  // namespace plait::python
