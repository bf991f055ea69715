// The class Client. A method that would wait returns a Call, whose thread has copies of the
// arguments.
#include <vector>

#include "classes.hpp"

namespace plait::python {
namespace {

struct ClientState {
  ~ClientState() { Link::release(std::move(link)); }

  std::shared_ptr<Link> link;
};

PyObject* client_class = nullptr;

/// Copies a tuple of str.
std::vector<std::string> strings_of(PyObject* tuple) {
  std::vector<std::string> strings;
  for (Py_ssize_t at = 0; at < PyTuple_Size(tuple); ++at) {
    const char* text = nullptr;
    checked(PyArg_Parse(PyTuple_GetItem(tuple, at), "s", &text));
    strings.emplace_back(text);
  }
  return strings;
}

PyObject* start(PyObject* self, std::function<Outcome()> work) {
  return make_call(link_of(self)->start(std::move(work)));
}

const char* null_if_empty(const std::string& text) {
  return text.empty() ? nullptr : text.c_str();
}

PyObject* connect(PyObject* self, PyObject* arguments) {
  PyObject* addresses = nullptr;
  const char *name = nullptr, *user = nullptr, *password = nullptr, *prefix = nullptr;
  const char *ca = nullptr, *cert = nullptr, *key = nullptr, *crl = nullptr;
  long long timeout = 0;
  int wait = 0, follow = 0, tls = 0;
  checked(PyArg_ParseTuple(arguments, "O!ssssLppp(ssss)", &PyTuple_Type, &addresses, &name, &user,
                           &password, &prefix, &timeout, &wait, &follow, &tls, &ca, &cert, &key,
                           &crl));
  struct Texts {
    std::string name, user, password, prefix, ca, cert, key, crl;
  };
  return start(self, [=, link = link_of(self).get(), brokers = strings_of(addresses),
                      texts = Texts{name, user, password, prefix, ca, cert, key, crl}] {
    std::vector<const char*> pointers;
    pointers.reserve(brokers.size());
    for (const std::string& broker : brokers) pointers.push_back(broker.c_str());
    return link->connect({.brokers = pointers.data(),
                          .broker_count = pointers.size(),
                          .name = texts.name.c_str(),
                          .connect_timeout = timeout,
                          .wait_for_broker = wait != 0,
                          .tls = tls != 0,
                          .ca = null_if_empty(texts.ca),
                          .cert = null_if_empty(texts.cert),
                          .key = null_if_empty(texts.key),
                          .crl = null_if_empty(texts.crl),
                          .user = texts.user.c_str(),
                          .password = texts.password.c_str(),
                          .follow_handovers = follow != 0,
                          .reply_prefix = texts.prefix.c_str()});
  });
}

PyObject* close_client(PyObject* self, PyObject* arguments) {
  long long timeout = 0;
  checked(PyArg_ParseTuple(arguments, "L", &timeout));
  return make_call(link_of(self)->close(timeout));
}

PyObject* events(PyObject* self) {
  return make_events(link_of(self)->events());
}

PyObject* connection(PyObject* self) {
  std::optional<ConnectionChange> present;
  const auto keep = [](void* place, const plait_connection* state) {
    static_cast<decltype(present)*>(place)->emplace(*state);
  };
  check(plait_get_connection(handle_of(self), keep, &present));
  return make_connection(*present);
}

PyObject* unacknowledged(PyObject* self) {
  return PyLong_FromUnsignedLongLong(plait_unacknowledged(link_of(self)->client()));
}

PyObject* flushed(PyObject* self) {
  const plait_status status = plait_flush(handle_of(self), 0);
  if (status != PLAIT_TIMEOUT) check(status);
  return PyBool_FromLong(status == PLAIT_OK);
}

PyObject* flush(PyObject* self) {
  return start(self, [client = handle_of(self)]() -> Outcome {
    const plait_status status = plait_flush(client, PLAIT_FOREVER);
    if (status != PLAIT_OK && status != PLAIT_TIMEOUT) return outcome_of(status);
    return {.number = status == PLAIT_OK};
  });
}

PyObject* request(PyObject* self, PyObject* arguments) {
  const char* command = nullptr;
  PyObject* flat = nullptr;
  long long timeout = 0;
  checked(PyArg_ParseTuple(arguments, "sO!L", &command, &PyTuple_Type, &flat, &timeout));
  return start(
      self,
      [client = handle_of(self), name = std::string(command), words = strings_of(flat),
       timeout]() -> Outcome {
        std::vector<plait_argument> pairs;
        for (std::size_t at = 0; at + 1 < words.size(); at += 2)
          pairs.push_back({words[at].c_str(), words[at + 1].c_str()});
        char* answer = nullptr;
        const plait_status status =
            plait_request(client, name.c_str(), pairs.data(), pairs.size(), timeout, &answer);
        return status == PLAIT_OK ? Outcome{.text = adopt_text(answer)} : outcome_of(status);
      });
}

PyObject* create_query(PyObject* self, PyObject* arguments) {
  const char *name = nullptr, *sql = nullptr, *into = nullptr, *from = nullptr, *on = nullptr;
  long long lateness = 0, idle = 0, corrections = 0;
  checked(PyArg_ParseTuple(arguments, "sssLLLss", &name, &sql, &into, &lateness, &idle,
                           &corrections, &from, &on));
  struct Texts {
    std::string name, sql, into, from, on;
  };
  return start(self, [=, client = handle_of(self), texts = Texts{name, sql, into, from, on}] {
    const plait_query_options options{lateness, idle, corrections, texts.from.c_str(),
                                      texts.on.c_str()};
    return outcome_of(plait_create_query(client, texts.name.c_str(), texts.sql.c_str(),
                                         texts.into.c_str(), &options));
  });
}

PyMethodDef client_methods[] = {method<connect>("connect"),
                                method<close_client>("close"),
                                method<events>("events"),
                                method<connection>("connection"),
                                method<publish>("publish"),
                                method<ask>("ask"),
                                method<unacknowledged>("unacknowledged"),
                                method<flushed>("flushed"),
                                method<flush>("flush"),
                                method<subscribe>("subscribe"),
                                method<run_query>("run_query"),
                                method<create_query>("create_query"),
                                method<request>("request"),
                                {}};

}  // namespace

void add_client_class(PyObject* module) {
  client_class = add_class<ClientState>(module, "plait._native.Client", client_methods);
}

PyObject* make_client(PyObject* /*module*/, PyObject* arguments) {
  long long close_timeout = 0;
  checked(PyArg_ParseTuple(arguments, "L", &close_timeout));
  return Object<ClientState>::make(client_class, Link::make(close_timeout));
}

const std::shared_ptr<Link>& link_of(PyObject* client) {
  return usable<ClientState>(client).link;
}

plait_client* handle_of(PyObject* client) {
  plait_client* handle = link_of(client)->client();
  if (handle == nullptr) raise(PLAIT_CLOSED, "the client has not connected");
  return handle;
}

}  // namespace plait::python
