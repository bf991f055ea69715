// Values as bytes: the keys of groups and joins, the rows that operators hold, and saved state.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>

#include "protocol/base/bytes.hpp"
#include "protocol/base/time.hpp"
#include "protocol/expression/times.hpp"

namespace plait::query_layer {

using protocol::Datum;
using protocol::EventTime;
using protocol::Micros;

void append_cell(Bytes& out, const Datum& datum);
/// The same, but 1.0 gives the bytes of 1.
void append_key(Bytes& out, const Datum& datum);

/// The order of ORDER BY, in which no two values are unordered: NULL, booleans,
/// numbers with the text that spells one, dates, other text, and then objects and arrays.
std::weak_ordering order_of(const Datum& a, const Datum& b);

/// Appends what a CellReader takes in the same order.
class CellWriter {
 public:
  explicit CellWriter(Bytes& out) : out_(out) {}

  void cell(const Datum& datum) { append_cell(out_, datum); }
  void text(ByteView text) { cell(text); }
  void count(std::uint64_t count) { protocol::store(out_, count); }
  void real(double real) { protocol::store(out_, real); }
  void time(EventTime time) { protocol::store(out_, time.time_since_epoch().count()); }
  void moment(WallTime moment) { protocol::store(out_, moment.time_since_epoch().count()); }
  void flag(bool flag) { out_ += flag ? '\1' : '\0'; }

 private:
  Bytes& out_;
};

/// The layout of the state that operators save. Format 1 has nothing that corrections need.
inline constexpr std::uint32_t state_format = 2;

/// Text points into the bytes. Throws WireError if they are cut short.
class CellReader {
 public:
  explicit CellReader(ByteView bytes, std::uint32_t format = state_format)
      : rest_(bytes), format_(format) {}

  Datum cell();
  ByteView text();
  std::uint64_t count() { return number<std::uint64_t>(); }
  double real() { return number<double>(); }
  EventTime time() { return EventTime(Micros(number<std::int64_t>())); }
  WallTime moment() { return WallTime(Duration(number<std::int64_t>())); }
  bool flag() { return number<char>() != 0; }
  [[nodiscard]] bool empty() const { return rest_.empty(); }
  [[nodiscard]] std::uint32_t format() const { return format_; }

 private:
  ByteView take(std::size_t size);
  template <class Number>
  Number number() {
    return protocol::load<Number>(take(sizeof(Number)));
  }

  ByteView rest_;
  std::uint32_t format_;
};

struct KeyHash {
  using is_transparent = void;
  std::size_t operator()(ByteView key) const { return std::hash<ByteView>()(key); }
};

template <class Value>
using ByKey = boost::unordered_flat_map<Bytes, Value, KeyHash, std::equal_to<>>;

/// What an entry of a map or a set costs besides its content, for accounts of memory.
inline constexpr std::size_t entry_overhead = 96;

}  // namespace plait::query_layer
