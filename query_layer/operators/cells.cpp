#include "query_layer/operators/cells.hpp"

#include <cmath>

#include "protocol/base/errors.hpp"
#include "protocol/expression/time_text.hpp"

namespace plait::query_layer {
namespace {

using protocol::Integer;

enum class CellTag : char { null, no, yes, negative, natural, real, text, json, long_text, wide };

void append_tag(Bytes& out, CellTag tag) {
  out += static_cast<char>(tag);
}

template <class Number>
void append_tagged(Bytes& out, CellTag tag, Number number) {
  append_tag(out, tag);
  protocol::store(out, number);
}

void append_text(Bytes& out, CellTag tag, ByteView text) {
  append_tagged(out, tag, static_cast<std::uint32_t>(text.size()));
  out += text;
}

std::weak_ordering order_of_texts(ByteView a, ByteView b) {
  const std::optional<protocol::SpelledTime> x = protocol::spelled_time(a);
  const std::optional<protocol::SpelledTime> y = protocol::spelled_time(b);
  if (x && y) return *x <=> *y;
  return x || y ? y.has_value() <=> x.has_value() : a <=> b;
}

}  // namespace

void append_cell(Bytes& out, const Datum& datum) {
  if (const auto* whole = std::get_if<Integer>(&datum)) {
    const bool wide = *whole < INT64_MIN || *whole > UINT64_MAX;
    append_tagged(out,
                  wide         ? CellTag::wide
                  : *whole < 0 ? CellTag::negative
                               : CellTag::natural,
                  static_cast<std::uint64_t>(*whole));
    if (wide) protocol::store(out, static_cast<std::int64_t>(*whole >> 64));
  } else if (const auto* text = std::get_if<ByteView>(&datum)) {
    if (text->size() <= UINT32_MAX) return append_text(out, CellTag::text, *text);
    // Only the saved state of an operator is this long.
    append_tagged(out, CellTag::long_text, std::uint64_t{text->size()});
    out += *text;
  } else if (const auto* real = std::get_if<double>(&datum)) {
    append_tagged(out, CellTag::real, *real);
  } else if (const auto* truth = std::get_if<bool>(&datum)) {
    append_tag(out, *truth ? CellTag::yes : CellTag::no);
  } else if (const auto* opaque = std::get_if<protocol::Opaque>(&datum)) {
    append_text(out, CellTag::json, opaque->json);
  } else {
    append_tag(out, CellTag::null);
  }
}

void append_key(Bytes& out, const Datum& datum) {
  const auto* real = std::get_if<double>(&datum);
  if (real != nullptr && *real == std::trunc(*real) && *real >= -0x1p63 && *real < 0x1p64) {
    append_cell(out, static_cast<Integer>(*real));
  } else {
    append_cell(out, datum);
  }
}

std::weak_ordering order_of(const Datum& a, const Datum& b) {
  const auto x = protocol::as_exact(a);
  const auto y = protocol::as_exact(b);
  if (x && y) {
    // Only a long integer is rounded on its way to a long double.
    const bool exact = *x != *y || std::abs(*x) < 0x1p64L;
    const std::partial_ordering order =
        exact ? *x <=> *y : protocol::compare(protocol::as_number(a), protocol::as_number(b));
    if (std::is_eq(order)) return std::weak_ordering::equivalent;
    return std::is_lt(order) ? std::weak_ordering::less : std::weak_ordering::greater;
  }
  // The alternatives of a Datum are declared in this order.
  const std::size_t number = Datum(0.0).index();
  if (const auto kinds = (x ? number : a.index()) <=> (y ? number : b.index()); kinds != 0)
    return kinds;
  if (const auto* text = std::get_if<ByteView>(&a))
    return order_of_texts(*text, std::get<ByteView>(b));
  if (const auto* opaque = std::get_if<protocol::Opaque>(&a))
    return opaque->json <=> std::get<protocol::Opaque>(b).json;
  return protocol::as_truth(a) <=> protocol::as_truth(b);
}

Datum CellReader::cell() {
  switch (number<CellTag>()) {
    case CellTag::null:
      return {};
    case CellTag::no:
      return false;
    case CellTag::yes:
      return true;
    case CellTag::negative:
      return Integer(number<std::int64_t>());
    case CellTag::natural:
      return Integer(number<std::uint64_t>());
    case CellTag::wide: {
      const auto low = number<std::uint64_t>();
      return (Integer(number<std::int64_t>()) << 64) + low;
    }
    case CellTag::real:
      return number<double>();
    case CellTag::text:
      return take(number<std::uint32_t>());
    case CellTag::long_text:
      return take(number<std::uint64_t>());
    case CellTag::json:
      return protocol::Opaque{take(number<std::uint32_t>())};
  }
  throw protocol::WireError("a query's state has a value of an unknown kind");
}

ByteView CellReader::text() {
  const Datum datum = cell();
  if (!protocol::is_text(datum))
    throw protocol::WireError("a query's state has another value in place of text");
  return std::get<ByteView>(datum);
}

ByteView CellReader::take(std::size_t size) {
  if (size > rest_.size()) throw protocol::WireError("a query's state is cut short");
  const ByteView taken = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return taken;
}

}  // namespace plait::query_layer
