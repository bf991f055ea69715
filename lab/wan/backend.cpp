#include "lab/wan/backend.hpp"

#include <boost/algorithm/string/predicate.hpp>

#include "protocol/base/errors.hpp"
#include "protocol/base/text.hpp"

namespace plait::lab::wan {

BackendKind parse_backend(std::string_view text) {
  for (const BackendKind kind : {BackendKind::netem, BackendKind::relay}) {
    if (boost::iequals(text, to_string(kind))) return kind;
  }
  throw protocol::InputError("expected netem or relay but found " + protocol::quote(text));
}

std::string_view to_string(BackendKind kind) {
  return kind == BackendKind::netem ? "netem" : "relay";
}

void check_emulated(BackendKind kind, Duration jitter) {
  // The kernel would cut it to 32 bits of nanoseconds without a word.
  if (kind == BackendKind::netem && jitter > 4s) {
    throw protocol::InputError("netem cannot emulate more than 4s of jitter");
  }
}

}  // namespace plait::lab::wan
