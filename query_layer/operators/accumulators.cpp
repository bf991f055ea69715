#include "query_layer/operators/accumulators.hpp"

#include <cmath>
#include <map>

#include "protocol/expression/time_text.hpp"

namespace plait::query_layer {
namespace {

std::optional<double> finite_number(const Datum& value) {
  const std::optional<long double> number = protocol::as_exact(protocol::as_quantity(value));
  return number && std::isfinite(*number) ? std::optional(static_cast<double>(*number))
                                          : std::nullopt;
}

/// Text that spells a number is a kind of its own: among names or codes it displaces nothing.
enum class Contender : std::uint8_t { number, date, numeric_text, other, not_a_number };

Contender contender_of(const Datum& value) {
  if (protocol::is_number(value)) return Contender::number;
  if (const auto* opaque = std::get_if<protocol::Opaque>(&value))
    return opaque->json.empty() ? Contender::not_a_number : Contender::other;
  const auto* text = std::get_if<ByteView>(&value);
  if (text == nullptr) return Contender::other;
  if (protocol::as_exact(value)) return Contender::numeric_text;
  if (protocol::spelled_time(*text)) return Contender::date;
  return *text == "NaN" || *text == "nan" ? Contender::not_a_number : Contender::other;
}

bool beats(const AggregateCall& call, const Datum& value, const Datum& best) {
  const std::weak_ordering order = order_of(value, best);
  return call.function == Aggregation::least ? order < 0 : order > 0;
}

}  // namespace

Accumulator make_accumulator(Aggregation function) {
  using enum Aggregation;
  if (function == count || function == sum || function == average) return Total();
  if (function == least || function == greatest || function == first || function == last)
    return Winner();
  if (function == count_distinct) return Distinct();
  if (function == percentile) return Percentile();
  return Moments();
}

void Total::add(const AggregateCall& call, const Datum& value, EventTime /*time*/) {
  if (call.function != Aggregation::count) {
    const Datum number = protocol::as_quantity(value);
    if (protocol::is_null(number)) return;
    if (const auto* whole = std::get_if<protocol::Integer>(&number)) {
      add_whole(*whole);
    } else {
      add_real(std::get<double>(number));
      has_real_ = true;
    }
  }
  ++count_;
}

void Total::add_whole(protocol::Integer whole) {
  if (protocol::Integer sum = 0; !__builtin_add_overflow(whole_, whole, &sum)) {
    whole_ = sum;
  } else {
    add_real(static_cast<double>(whole));
    has_real_ = true;
  }
}

void Total::add_real(double real) {
  const double sum = real_ + real;
  error_ += std::abs(real_) >= std::abs(real) ? (real_ - sum) + real : (real - sum) + real_;
  real_ = sum;
}

void Total::merge(const AggregateCall& /*call*/, const Total& other) {
  add_whole(other.whole_);
  add_real(other.real_);
  error_ += other.error_;
  count_ += other.count_;
  has_real_ = has_real_ || other.has_real_;
}

Datum Total::result(const AggregateCall& call) const {
  if (call.function == Aggregation::count) return protocol::Integer(count_);
  if (count_ == 0) return {};
  const double sum = static_cast<double>(whole_) + real_ + error_;
  if (call.function == Aggregation::average)
    return protocol::make_real(sum / static_cast<double>(count_));
  return has_real_ ? protocol::make_real(sum) : protocol::make_integer(whole_);
}

void Total::save(CellWriter& out) const {
  out.count(static_cast<std::uint64_t>(whole_ >> 64));
  out.count(static_cast<std::uint64_t>(whole_));
  out.real(real_);
  out.real(error_);
  out.count(count_);
  out.count(has_real_ ? 1 : 0);
}

void Total::restore(CellReader& in) {
  whole_ = protocol::Integer(static_cast<std::int64_t>(in.count())) << 64;
  whole_ += in.count();
  real_ = in.real();
  error_ = in.real();
  count_ = in.count();
  has_real_ = in.count() != 0;
}

void Moments::add(const AggregateCall& call, const Datum& value, EventTime /*time*/) {
  if (const std::optional<double> number = finite_number(value)) {
    Moments one;
    one.count_ = 1;
    one.mean_ = *number;
    merge(call, one);
  }
}

void Moments::merge(const AggregateCall& /*call*/, const Moments& other) {
  if (other.count_ == 0) return;
  const double distance = other.mean_ - mean_;
  const double share = other.count_ / (count_ + other.count_);
  squares_ += other.squares_ + (count_ * share * distance * distance);
  mean_ += distance * share;
  count_ += other.count_;
}

Datum Moments::result(const AggregateCall& call) const {
  using enum Aggregation;
  const double freedom =
      call.function == deviation || call.function == variance ? count_ - 1 : count_;
  if (freedom < 1) return {};
  const bool root = call.function == deviation || call.function == population_deviation;
  return protocol::make_real(root ? std::sqrt(squares_ / freedom) : squares_ / freedom);
}

void Moments::save(CellWriter& out) const {
  for (const double real : {count_, mean_, squares_}) out.real(real);
}

void Moments::restore(CellReader& in) {
  for (double* real : {&count_, &mean_, &squares_}) *real = in.real();
}

void Winner::add(const AggregateCall& call, const Datum& value, EventTime time) {
  if (call.function == Aggregation::first || call.function == Aggregation::last) {
    if (!cell_.empty() && (call.function == Aggregation::first) == (time >= time_)) return;
    cell_.clear();
    append_cell(cell_, value);
    time_ = time;
    return;
  }
  const Contender kind = contender_of(value);
  for (CellReader held(cell_); !held.empty();) {
    const Datum rival = held.cell();
    if (!beats(call, value, rival) && contender_of(rival) == kind) return;
  }
  Bytes cells;
  append_cell(cells, value);
  for (CellReader held(cell_); !held.empty();) {
    if (const Datum rival = held.cell(); contender_of(rival) != kind) append_cell(cells, rival);
  }
  cell_ = std::move(cells);
}

void Winner::merge(const AggregateCall& call, const Winner& other) {
  for (CellReader held(other.cell_); !held.empty();) add(call, held.cell(), other.time_);
}

Datum Winner::result(const AggregateCall& call) const {
  std::map<Contender, Datum> finalists;
  for (CellReader held(cell_); !held.empty();) {
    const Datum value = held.cell();
    if (finalists.empty() && held.empty()) return value;
    finalists.emplace(contender_of(value), value);
  }
  finalists.erase(Contender::not_a_number);
  if (finalists.contains(Contender::number) || finalists.contains(Contender::date))
    finalists.erase(Contender::other);
  Datum best;
  for (const auto& [kind, value] : finalists) {
    if (protocol::is_null(best) || beats(call, value, best)) best = value;
  }
  return best;
}

void Winner::save(CellWriter& out) const {
  out.text(cell_);
  out.time(time_);
}

void Winner::restore(CellReader& in) {
  cell_ = in.text();
  time_ = in.time();
}

void Distinct::add(const AggregateCall& /*call*/, const Datum& value, EventTime /*time*/) {
  Bytes key;
  append_key(key, value);
  insert(std::move(key));
}

void Distinct::insert(Bytes key) {
  const std::size_t size = key.size();
  if (keys_.insert(std::move(key)).second) bytes_ += size + (2 * sizeof(Bytes));
}

void Distinct::merge(const AggregateCall& /*call*/, const Distinct& other) {
  for (const Bytes& key : other.keys_) insert(key);
}

Datum Distinct::result(const AggregateCall& /*call*/) const {
  return protocol::Integer(keys_.size());
}

void Distinct::save(CellWriter& out) const {
  out.count(keys_.size());
  for (const Bytes& key : keys_) out.text(key);
}

void Distinct::restore(CellReader& in) {
  for (std::uint64_t left = in.count(); left > 0; --left) insert(Bytes(in.text()));
}

void Percentile::add(const AggregateCall& /*call*/, const Datum& value, EventTime /*time*/) {
  if (const std::optional<double> number = finite_number(value)) Sketch::add(*number);
}

}  // namespace plait::query_layer
