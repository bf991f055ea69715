#include "broker/node/saver.hpp"

namespace plait::broker {
namespace {

/// Between saves that nobody waits for.
constexpr Duration lazy_save_interval = 50ms;

}  // namespace

void Saver::advance(Now now) {
  if (pages_.has_garbage()) saves_.suggest();
  if (std::exchange(failed_, false)) sessions_.handle_failure();
  sessions_.advance(now.steady);
  if (now.steady >= save_due()) save(now);
}

Instant Saver::save_due() const {
  if (saving_) return never;
  if (saves_.required()) return {};
  return saves_.suggested() ? begun_ + lazy_save_interval : never;
}

void Saver::save(Now now) {
  sessions_.save();
  deliveries_.save();
  peers_.save();
  pages_.save();
  saving_ = true;
  begun_ = now.steady;
  storage_.save_clock(now);
  const Duration time = storage_.clock().at(now.steady).time_since_epoch();
  // The store spaces out the commits after one that has failed.
  metadata_.when_saved([this, time, point = saves_.begin()](const std::string& failure) {
    saving_ = false;
    failed_ = !failure.empty();
    saves_.finish(point, !failed_, time);
  });
}

}  // namespace plait::broker
