#include "routing/match/formula.hpp"

#include <fmt/format.h>

#include "protocol/expression/term.hpp"

namespace plait::routing {
namespace {

constexpr std::size_t max_shape_size = 256;

/// Writes a term so that only equal terms give the same text, and stops once that is too long.
class ShapeWriter {
 public:
  explicit ShapeWriter(const protocol::Filter& filter) : fields_(filter.fields()) {}

  void write(const protocol::Term& term) {
    if (too_long()) return;
    shape += fmt::format("({}", fmt::underlying(term.form));
    if (term.function != nullptr) write_value(term.function->name);
    if (term.form == protocol::Form::constant) write_value(term.constant);
    if (term.form == protocol::Form::field) {
      write_value(fmt::underlying(fields_[term.column].source));
      for (const protocol::Field::Step& step : fields_[term.column].path) write_value(step);
    }
    if (term.set) {
      for (const protocol::Constant& member : term.set->members()) write_value(member);
    }
    for (const protocol::Term& operand : term.operands) {
      write_value(fmt::underlying(operand.joined_by));
      write(operand);
    }
    shape += ')';
  }
  [[nodiscard]] bool too_long() const { return shape.size() > max_shape_size; }

  std::string shape;

 private:
  template <class... Kinds>
  void write_value(const std::variant<Kinds...>& value) {
    write_value(value.index());
    std::visit([&](const auto& which) { write_value(which); }, value);
  }
  template <class Value>
  void write_value(const Value& value) {
    if constexpr (fmt::is_formattable<Value>::value) {
      const std::string text = fmt::to_string(value);
      shape += fmt::format(" {}:{}", text.size(), text);
    }
  }

  const std::vector<protocol::Field>& fields_;
};

}  // namespace

std::optional<Formula> Formula::of(const protocol::Filter& filter, const protocol::Term& part) {
  ShapeWriter writer(filter);
  writer.write(part);
  if (writer.too_long()) return std::nullopt;
  Formula formula;
  formula.shape_ = std::move(writer.shape);
  formula.filter_ = filter.shared_from_this();
  formula.part_ = &part;
  return formula;
}

}  // namespace plait::routing
