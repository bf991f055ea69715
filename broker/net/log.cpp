#include "broker/net/log.hpp"

namespace plait::broker::net {
namespace {

constexpr Duration refusal_period = 10s;
constexpr std::size_t refusals_per_period = 20;

}  // namespace

void Logger::write(Severity severity, std::string text) const {
  if (severity >= level_) sink_({severity, std::move(text)});
}

void Logger::refusal(std::string text, Instant now) {
  advance(now);
  if (written_ == refusals_per_period) {
    ++left_out_;
    return;
  }
  if (written_++ == 0) period_end_ = now + refusal_period;
  write(Severity::warning, std::move(text));
}

void Logger::advance(Instant now) {
  if (now < period_end_) return;
  written_ = 0;
  if (const std::size_t count = std::exchange(left_out_, 0); count > 0) {
    write(Severity::warning, fmt::format("refused {} more connections", count));
  }
}

}  // namespace plait::broker::net
