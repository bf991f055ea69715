// The module plait._native.
#include "classes.hpp"

namespace plait::python {
namespace {

PyObject* parse_duration(PyObject* /*module*/, PyObject* arguments) {
  const char* text = nullptr;
  checked(PyArg_ParseTuple(arguments, "s", &text));
  plait_duration duration = 0;
  check(plait_parse_duration(text, &duration));
  return PyLong_FromLongLong(duration);
}

PyObject* close_all_clients(PyObject* /*module*/) {
  without_gil([] {
    close_all();
    return true;
  });
  return make_none();
}

PyMethodDef functions[] = {method<make_client>("make_client"),
                           method<parse_duration>("parse_duration"),
                           method<close_all_clients>("close_all"),
                           {}};

PyModuleDef definition = {PyModuleDef_HEAD_INIT, "plait._native", nullptr, -1, functions};

PyObject* make_module() {
  Owned module(checked(PyModule_Create(&definition)));
  add_message_class(module.get());
  add_event_classes(module.get());
  add_subscription_class(module.get());
  add_client_class(module.get());
  checked(PyModule_AddStringConstant(module.get(), "version", plait_version()) == 0);
  watch_forks();
  if (Py_AtExit(close_all) != 0) raise(PLAIT_OTHER_ERROR, "Python takes no more exit functions");
  return module.release();
}

}  // namespace
}  // namespace plait::python

// NOLINTNEXTLINE(readability-identifier-naming): Python looks for this name.
PyMODINIT_FUNC PyInit__native() {
  return plait::python::guarded(plait::python::make_module);
}
