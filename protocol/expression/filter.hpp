// A subscriber's condition on messages. It never changes once compiled, so threads may share it.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "protocol/expression/error.hpp"
#include "protocol/expression/fields.hpp"

namespace plait::protocol {

class Filter {
 public:
  /// Throws ExpressionError, an InputError.
  static std::shared_ptr<const Filter> compile(std::string_view text);

  /// Whether the condition is TRUE of the loaded message. No message makes it fail.
  [[nodiscard]] bool accepts(FieldReader& fields) const;

  /// Compiles to the same filter.
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
};

}  // namespace plait::protocol
