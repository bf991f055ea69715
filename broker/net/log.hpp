// The shell's side of the log: the level in force, and a bound on the lines that strangers cause.
#pragma once

#include <functional>

#include "overlay/effects.hpp"
#include "protocol/time.hpp"

namespace plait::broker::net {

using overlay::Severity;
using LogSink = std::function<void(const overlay::Log&)>;

class Logger {
 public:
  Logger(LogSink sink, Severity level) : sink_(std::move(sink)), level_(level) {}

  void set_level(Severity level) { level_ = level; }
  void write(Severity severity, std::string text) const;

  /// A warning, unless there have been too many of late. Those left out are counted.
  void refusal(std::string text, Instant now);
  /// Says how many were left out, when that is due.
  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const { return left_out_ > 0 ? period_end_ : never; }

 private:
  LogSink sink_;
  Severity level_;
  Instant period_end_;
  std::size_t written_ = 0;
  std::size_t left_out_ = 0;
};

}  // namespace plait::broker::net
