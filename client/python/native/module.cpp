// The module plait._native.
#include <chrono>
#include <thread>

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

/// Under Python 3.10, a daemon thread that still waits for the GIL when the interpreter has been
/// freed crashes the process, and busy handlers are such threads. The interpreter's dictionary goes
/// just before that, when a thread that gets the GIL only passes it on and ends. So a capsule in
/// the dictionary lets them have it.
void dismiss_daemons_at_exit() {
  if (!std::string_view(Py_GetVersion()).starts_with("3.10.")) return;
  const auto dismiss = [](PyObject* /*capsule*/) {
    without_gil([] {
      // Nothing tells when the last has ended. This is four of Python's switch intervals.
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      return true;
    });
  };
  PyInterpreterState* const interpreter = PyInterpreterState_Get();
  const Owned capsule(checked(PyCapsule_New(interpreter, nullptr, dismiss)));
  PyObject* const dictionary = checked(PyInterpreterState_GetDict(interpreter));
  checked(PyDict_SetItemString(dictionary, "plait.daemons", capsule.get()) == 0);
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
  dismiss_daemons_at_exit();
  if (Py_AtExit(close_all) != 0) raise(PLAIT_OTHER_ERROR, "Python takes no more exit functions");
  return module.release();
}

}  // namespace
}  // namespace plait::python

// NOLINTNEXTLINE(readability-identifier-naming): Python looks for this name.
PyMODINIT_FUNC PyInit__native() {
  return plait::python::guarded(plait::python::make_module);
}
