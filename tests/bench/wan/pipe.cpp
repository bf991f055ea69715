#include "wan/pipe.hpp"

#include <stdexcept>

#include "lab/wait.hpp"

namespace plait::wan_bench {

void probe(Pipe& pipe) {
  bool arrived = false;
  const auto passes = [&] {
    pipe.publish("?");
    pipe.exchange([&](ByteView /*payload*/) { arrived = true; });
    return arrived;
  };
  if (!lab::eventually(passes)) throw std::runtime_error("no message gets through");
}

}  // namespace plait::wan_bench
