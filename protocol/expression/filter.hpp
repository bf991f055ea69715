// A subscriber's condition on messages. It never changes once compiled, so threads may share it.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/expression/error.hpp"
#include "protocol/expression/evaluation/fields.hpp"
#include "protocol/expression/times.hpp"

namespace plait::protocol {

class Scratch;
struct Term;

class Filter : public std::enable_shared_from_this<Filter> {
 public:
  /// Throws ExpressionError, an InputError.
  static std::shared_ptr<const Filter> compile(std::string_view text);

  explicit Filter(std::string_view text);
  ~Filter();

  /// Whether the condition is TRUE of the loaded message. No message makes it fail.
  [[nodiscard]] bool accepts(FieldReader& fields) const;

  /// The same expression as a time, such as a query reads from each message.
  [[nodiscard]] std::optional<EventTime> time_of(FieldReader& fields) const;

  /// The value of one part of the condition. Text lasts as long as the message and the scratch.
  [[nodiscard]] Datum value_of(const Term& part, FieldReader& fields, Scratch& scratch) const;

  /// About what running it costs, where a short one costs 1.
  [[nodiscard]] std::size_t weight() const { return 1 + text_.size() / 128; }

  /// Compiles to the same filter.
  [[nodiscard]] const std::string& text() const { return text_; }

  /// For an index to look into. Each column of the condition is a place in fields().
  [[nodiscard]] const Term& condition() const { return *condition_; }
  [[nodiscard]] const std::vector<Field>& fields() const { return fields_; }

 private:
  std::string text_;
  std::vector<Field> fields_;
  std::unique_ptr<const Term> condition_;
};

}  // namespace plait::protocol
