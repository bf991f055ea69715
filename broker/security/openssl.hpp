// Owning OpenSSL's objects, and turning its failures into exceptions.
#pragma once

#include <memory>
#include <stdexcept>
#include <string>

#include <openssl/err.h>

namespace plait::broker::openssl {

template <auto release>
struct Releaser {
  void operator()(auto* object) const { release(object); }
};

template <class Object, auto release>
using Owned = std::unique_ptr<Object, Releaser<release>>;

/// Passes on the result of a call that gives zero or null only when the machine fails it.
template <class Result>
Result must(Result result) {
  if (result) return result;
  const char* const reason = ERR_reason_error_string(ERR_get_error());
  ERR_clear_error();
  throw std::runtime_error(std::string("OpenSSL failed: ") + (reason ? reason : "no reason given"));
}

}  // namespace plait::broker::openssl
