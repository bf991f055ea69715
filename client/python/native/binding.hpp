// The little that binds C++ to Python's limited API: objects that hold a C++ state, errors, and
// values in both directions. plait/_native.pyi describes the result.
#pragma once

#include <memory>
#include <string_view>

#include <Python.h>
#include <plait.h>

#include "lifetime.hpp"

namespace plait::python {

/// Thrown once a Python exception is set.
struct Raised {};

struct Release {
  void operator()(PyObject* object) const { Py_DECREF(object); }
};
using Owned = std::unique_ptr<PyObject, Release>;

/// Throws if a call of Python's has failed.
template <class Result>
Result checked(Result result) {
  if (!result) throw Raised();
  return result;
}

/// An instance of the exception class for that status.
PyObject* make_error(plait_status status, std::string_view cause);
[[noreturn]] void raise(plait_status status, std::string_view cause);
/// Throws if a call of the C interface has failed.
void check(plait_status status);

/// Bytes that are not UTF-8 are replaced. What is absent is None.
PyObject* make_text(plait_view view);
PyObject* make_text(std::string_view text);
PyObject* make_bytes(plait_view view);
/// Frees the text.
std::string adopt_text(char* text);
inline PyObject* make_none() {
  return Py_NewRef(Py_None);
}

/// The bytes of a str, a bytes or None, for as long as that lives.
plait_view view_of(PyObject* object);
/// The same as a converter for "O&".
int to_view(PyObject* object, void* view);

/// The caller may hold no Owned: a daemon thread that wakes while the interpreter ends is unwound
/// without the GIL.
template <class Wait>
auto without_gil(const Wait& wait) {
  PyThreadState* const thread = PyEval_SaveThread();
  const auto result = wait();
  PyEval_RestoreThread(thread);
  return result;
}

template <class State>
struct Object {
  PyObject head;
  unsigned made_in;
  State state;

  static Object& of(PyObject* object) { return *reinterpret_cast<Object*>(object); }

  template <class... Arguments>
  static PyObject* make(PyObject* type, Arguments&&... arguments) {
    PyObject* object = checked(PyType_GenericAlloc(reinterpret_cast<PyTypeObject*>(type), 0));
    of(object).made_in = generation();
    new (&of(object).state) State{std::forward<Arguments>(arguments)...};
    return object;
  }

  static void destroy(PyObject* object) {
    PyTypeObject* const type = Py_TYPE(object);
    if (of(object).made_in == generation()) of(object).state.~State();
    reinterpret_cast<freefunc>(PyType_GetSlot(type, Py_tp_free))(object);
    Py_DECREF(reinterpret_cast<PyObject*>(type));
  }
};

/// Runs the body of a function that Python calls.
template <class Body>
PyObject* guarded(const Body& body) {
  try {
    return body();
  } catch (const Raised&) {
    return nullptr;
  } catch (const std::bad_alloc&) {
    return PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_OSError, error.what());
    return nullptr;
  }
}

/// The state of an object that was made in this process.
template <class State>
State& usable(PyObject* self) {
  if (Object<State>::of(self).made_in != generation())
    raise(PLAIT_CLOSED, "a client does not survive a fork: make a new one in this process");
  return Object<State>::of(self).state;
}

template <PyObject* (*function)(PyObject* self)>
constexpr PyMethodDef method(const char* name) {
  return {name, [](PyObject* self, PyObject*) { return guarded([&] { return function(self); }); },
          METH_NOARGS, nullptr};
}

template <PyObject* (*function)(PyObject* self, PyObject* arguments)>
constexpr PyMethodDef method(const char* name) {
  return {name,
          [](PyObject* self, PyObject* arguments) {
            return guarded([&] { return function(self, arguments); });
          },
          METH_VARARGS, nullptr};
}

template <PyObject* (*function)(PyObject* self)>
constexpr PyGetSetDef property(const char* name, const char* doc) {
  return {name, [](PyObject* self, void*) { return guarded([&] { return function(self); }); },
          nullptr, doc, nullptr};
}

/// Makes a class that Python cannot instantiate, and adds it to the module.
PyObject* add_class(PyObject* module, const char* name, std::size_t size, destructor destroy,
                    PyMethodDef* methods, PyGetSetDef* properties);

template <class State>
PyObject* add_class(PyObject* module, const char* name, PyMethodDef* methods,
                    PyGetSetDef* properties = nullptr) {
  return add_class(module, name, sizeof(Object<State>), &Object<State>::destroy, methods,
                   properties);
}

}  // namespace plait::python
