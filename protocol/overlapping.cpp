#include "protocol/overlapping.hpp"

namespace plait::protocol {

std::optional<std::string> next_candidate(std::string_view held, std::string_view pattern) {
  Levels wanted(pattern);
  Levels levels(held);
  while (const auto level = levels.next()) {
    const std::string_view above = held.substr(0, level->data() - held.data());
    const auto name = wanted.next();
    if (name == "#" || level == "#") break;
    if (name && (name == "+" || level == "+" || name == level)) continue;
    // All that begin with `above` sort before it with the character after the slash in its place.
    std::optional<std::string> least;
    if (!above.empty()) least = std::string(above.substr(0, above.size() - 1)) + '0';
    for (const std::string_view next :
         {std::string_view("#"), std::string_view("+"), name.value_or("#")}) {
      for (const std::string_view slash : {"", "/"}) {
        std::string candidate = std::string(above).append(next).append(slash);
        if (candidate > held && (!least || candidate < *least)) least = std::move(candidate);
      }
    }
    return least;
  }
  return std::string(held) + '\0';
}

}  // namespace plait::protocol
