#include "binding.hpp"

#include <array>

namespace plait::python {
namespace {

const char* error_name(plait_status status) {
  switch (status) {
    case PLAIT_TIMEOUT:
      return "Timeout";
    case PLAIT_BAD_INPUT:
      return "BadInput";
    case PLAIT_CONNECTION_ERROR:
      return "ConnectionError";
    case PLAIT_AUTHENTICATION_ERROR:
      return "AuthenticationError";
    case PLAIT_REFUSED:
      return "Refused";
    case PLAIT_NO_LISTENER:
      return "NoListener";
    case PLAIT_NO_REPLY:
      return "NoReply";
    case PLAIT_ENDED:
    case PLAIT_CLOSED:
      return "ClientClosed";
    default:
      return "Error";
  }
}

}  // namespace

PyObject* make_error(plait_status status, std::string_view cause) {
  if (status == PLAIT_NO_MEMORY) throw std::bad_alloc();
  // Kept, since nothing can be imported while the interpreter ends.
  static PyObject* errors = nullptr;
  if (errors == nullptr) errors = checked(PyImport_ImportModule("plait._errors"));
  return checked(PyObject_CallMethod(errors, error_name(status), "N", make_text(cause)));
}

void raise(plait_status status, std::string_view cause) {
  const Owned error(make_error(status, cause));
  PyErr_SetObject(reinterpret_cast<PyObject*>(Py_TYPE(error.get())), error.get());
  throw Raised();
}

void check(plait_status status) {
  if (status != PLAIT_OK) raise(status, plait_last_error());
}

PyObject* make_text(plait_view view) {
  if (view.data == nullptr) return make_none();
  return checked(PyUnicode_DecodeUTF8(view.data, static_cast<Py_ssize_t>(view.size), "replace"));
}

PyObject* make_text(std::string_view text) {
  return make_text(plait_view{text.empty() ? "" : text.data(), text.size()});
}

PyObject* make_bytes(plait_view view) {
  if (view.data == nullptr) return make_none();
  return checked(PyBytes_FromStringAndSize(view.data, static_cast<Py_ssize_t>(view.size)));
}

std::string adopt_text(char* text) {
  const std::unique_ptr<char, decltype(&plait_text_free)> owner(text, &plait_text_free);
  return text ? text : "";
}

plait_view view_of(PyObject* object) {
  if (object == Py_None) return {};
  Py_ssize_t size = 0;
  if (PyBytes_Check(object)) {
    char* data = nullptr;
    PyBytes_AsStringAndSize(object, &data, &size);
    return {data, static_cast<std::size_t>(size)};
  }
  if (!PyUnicode_Check(object)) {
    PyErr_Format(PyExc_TypeError, "expected str or bytes, not %R", Py_TYPE(object));
    throw Raised();
  }
  const char* data = checked(PyUnicode_AsUTF8AndSize(object, &size));
  return {data, static_cast<std::size_t>(size)};
}

int to_view(PyObject* object, void* view) {
  try {
    *static_cast<plait_view*>(view) = view_of(object);
    return 1;
  } catch (const Raised&) {
    return 0;
  }
}

PyObject* add_class(PyObject* module, const char* name, std::size_t size, destructor destroy,
                    PyMethodDef* methods, PyGetSetDef* properties) {
  std::array<PyType_Slot, 4> slots{{{Py_tp_dealloc, reinterpret_cast<void*>(destroy)},
                                    {Py_tp_methods, methods},
                                    {properties ? Py_tp_getset : 0, properties},
                                    {}}};
  PyType_Spec spec{name, static_cast<int>(size), 0,
                   Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                   slots.data()};
  PyObject* type = checked(PyType_FromSpec(&spec));
  checked(PyModule_AddType(module, reinterpret_cast<PyTypeObject*>(type)) == 0);
  return type;
}

}  // namespace plait::python
