#include "boundary.hpp"

#include <algorithm>
#include <array>

#include "protocol/base/errors.hpp"
#include "protocol/base/units.hpp"

namespace plait::c {
namespace {

/// Of a fixed size, so that running out of memory can be told too.
thread_local std::array<char, 2048> last_error{};

template <class Kind>
bool is(const std::exception& error) {
  return dynamic_cast<const Kind*>(&error) != nullptr;
}

}  // namespace

plait_status status_of(const std::exception& error) {
  if (is<BadInput>(error) || is<protocol::InputError>(error)) return PLAIT_BAD_INPUT;
  if (is<AuthenticationError>(error)) return PLAIT_AUTHENTICATION_ERROR;
  if (is<ConnectionError>(error)) return PLAIT_CONNECTION_ERROR;
  if (is<NoListener>(error)) return PLAIT_NO_LISTENER;
  if (is<Refused>(error)) return PLAIT_REFUSED;
  if (is<NoReply>(error)) return PLAIT_NO_REPLY;
  if (is<ClientClosed>(error)) return PLAIT_CLOSED;
  if (is<std::bad_alloc>(error)) return PLAIT_NO_MEMORY;
  return PLAIT_OTHER_ERROR;
}

plait_status fail(plait_status status, const char* cause) noexcept {
  last_error[std::string_view(cause).copy(last_error.data(), last_error.size() - 1)] = '\0';
  return status;
}

char* copy_of(std::string_view text) {
  auto* copy = new char[text.size() + 1]();
  std::ranges::copy(text, copy);
  return copy;
}

}  // namespace plait::c

using namespace plait::c;

const char* plait_last_error() {
  return last_error.data();
}

const char* plait_version() {
  return PLAIT_VERSION;
}

void plait_text_free(char* text) {
  delete[] text;
}

plait_status plait_parse_duration(const char* text, plait_duration* duration) {
  return guarded([&] {
    *required(duration, "the duration") = plait::protocol::parse_duration(or_empty(text)).count();
  });
}
