// The scalar functions. All are pure, and give NULL for arguments that they cannot use.
#pragma once

#include <forward_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/base/limits.hpp"
#include "protocol/expression/datum.hpp"

namespace plait::protocol {

/// The text that one evaluation may hold at a time. A function that would exceed it gives NULL.
inline constexpr std::size_t max_scratch_size = 4 * max_payload_size;

/// Keeps the text that functions make, for as long as results point into it.
class Scratch {
 public:
  /// Whether `size` more bytes fit. Ask before making text that can outgrow its arguments.
  [[nodiscard]] bool has_room(std::size_t size) const { return size <= max_scratch_size - size_; }
  /// NULL if it does not fit.
  Datum keep(std::string text);

  [[nodiscard]] std::size_t mark() const { return size_; }
  /// Frees what has been kept since the mark.
  void release(std::size_t mark);

 private:
  std::forward_list<std::string> texts_;
  std::size_t size_ = 0;
};

struct Function {
  using Arguments = std::span<const Datum>;
  static constexpr std::size_t unlimited = -1;

  std::string_view name;
  std::size_t least_arguments;
  std::size_t most_arguments;
  Datum (*body)(Arguments, Scratch&);
};

/// CURRENT_TIMESTAMP, whose one operand is `$time`.
inline constexpr std::string_view now_call = "(now)";
/// Stands around what is compared with a written date, and turns a Unix time into a date.
inline constexpr std::string_view dated_call = "(dated)";

/// JOIN_KEY. Values that `=` may find equal give the same.
Datum join_key(const Datum& value, Scratch& scratch);

/// The state of a query's keyed step is always cut into this many parts.
inline constexpr std::size_t partitions = 8;

/// PARTITION_OF. Values that GROUP BY finds equal give the same, in every release.
std::uint8_t partition_of(Function::Arguments key);

/// Takes any letter case. Null if there is none.
const Function* find_function(std::string_view name);
/// The names that can be typed.
std::vector<std::string_view> function_names();

/// The tables that find_function searches besides its own.
std::span<const Function> number_functions();
std::span<const Function> text_functions();
std::span<const Function> time_functions();

}  // namespace plait::protocol
