// Destroys large containers a few elements at a time, in the order in which they were given up.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <utility>

namespace plait::broker {

class DeferredFree {
 public:
  /// Takes its elements, whose destructors may then run at any later time.
  template <class Container>
  void take(Container& container) {
    if (container.size() < few) return container.clear();
    waiting_.emplace_back([held = std::make_shared<Container>(std::exchange(container, {}))] {
      for (std::size_t count = 0; count < few && !held->empty(); ++count)
        held->erase(held->begin());
      return held->empty();
    });
  }

  void advance() {
    if (!waiting_.empty() && waiting_.front()()) waiting_.pop_front();
  }
  [[nodiscard]] bool empty() const { return waiting_.empty(); }

 private:
  static constexpr std::size_t few = 512;

  /// Each frees some, and returns whether that was all.
  std::deque<std::function<bool()>> waiting_;
};

}  // namespace plait::broker
