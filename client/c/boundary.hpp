// What the functions of plait.h share: the handles, and the passage of errors and text into C.
#pragma once

#include <string>
#include <string_view>

#include <plait.h>
#include <plait/client.hpp>

// NOLINTBEGIN(readability-identifier-naming): these are C's names.
struct plait_client {
  plait::Client client;
};
struct plait_subscription {
  plait::Subscription subscription;
};
struct plait_message {
  plait::Message message;
};
// NOLINTEND(readability-identifier-naming)

namespace plait::c {

plait_status status_of(const std::exception& error);
/// Sets this thread's last error, and returns the status.
plait_status fail(plait_status status, const char* cause) noexcept;

/// Runs the body of a C function, which returns a status or nothing.
template <class Body>
plait_status guarded(const Body& body) {
  try {
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      return PLAIT_OK;
    } else {
      return body();
    }
  } catch (const std::exception& error) {
    return fail(status_of(error), error.what());
  }
}

/// Throws BadInput for null.
template <class Pointer>
Pointer required(Pointer pointer, const char* name) {
  if (pointer == nullptr) throw BadInput(std::string(name) + " is null");
  return pointer;
}

/// Clears the place for a result, so that it is null if the call fails.
template <class Result>
Result*& cleared(Result** place) {
  return *required(place, "the place for the result") = nullptr;
}

inline std::string or_empty(const char* text) {
  return text == nullptr ? "" : text;
}

/// Never absent.
inline plait_view view_of(std::string_view text) {
  return {text.empty() ? "" : text.data(), text.size()};
}

/// For plait_text_free().
char* copy_of(std::string_view text);

}  // namespace plait::c
