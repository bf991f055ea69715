// The part of a Filter that reads messages. The SDK only compiles filters, and leaves this out.
#include "protocol/expression/evaluator.hpp"
#include "protocol/expression/filter.hpp"

namespace plait::protocol {
namespace {

class MessageRow : public Row {
 public:
  MessageRow(const std::vector<Field>& fields, FieldReader& reader)
      : fields_(fields), reader_(reader) {}

  Datum column(std::uint32_t index) override { return reader_.read(fields_[index]); }

 private:
  const std::vector<Field>& fields_;
  FieldReader& reader_;
};

}  // namespace

Datum Filter::value_of(const Term& part, FieldReader& fields, Scratch& scratch) const {
  MessageRow row(fields_, fields);
  return evaluate(part, row, scratch);
}

bool Filter::accepts(FieldReader& fields) const {
  Scratch scratch;
  return as_truth(value_of(*condition_, fields, scratch)).value_or(false);
}

std::optional<EventTime> Filter::time_of(FieldReader& fields) const {
  if (condition_->form == Form::field) return as_time(fields.read(fields_.front()));
  Scratch scratch;
  return as_time(value_of(*condition_, fields, scratch));
}

}  // namespace plait::protocol
