// A short expression of a message's fields, such as LOWER(name), by whose value an index can look
// filters up. Filters that spell it differently still have equal formulas.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "protocol/expression/filter.hpp"

namespace plait::routing {

class Formula {
 public:
  /// `part` is in the condition of `filter`, which came from Filter::compile. Nothing if it is
  /// long.
  static std::optional<Formula> of(const protocol::Filter& filter, const protocol::Term& part);

  [[nodiscard]] protocol::Datum read(protocol::FieldReader& fields,
                                     protocol::Scratch& scratch) const {
    return filter_->value_of(*part_, fields, scratch);
  }

  bool operator==(const Formula& other) const { return shape_ == other.shape_; }
  auto operator<=>(const Formula& other) const { return shape_ <=> other.shape_; }

 private:
  std::string shape_;
  std::shared_ptr<const protocol::Filter> filter_;
  const protocol::Term* part_ = nullptr;
};

}  // namespace plait::routing
