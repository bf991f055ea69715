// The administrative commands that clients send as Request frames.
#pragma once

#include "broker/layers.hpp"

namespace plait::broker::admin {

struct Answer {
  wire::Outcome outcome;
  /// JSON when done, else one line that names the cause.
  std::string body;
};

Answer answer(Layers& layers, const Rights& rights, const wire::RequestT& request, Now now);

}  // namespace plait::broker::admin
