#include "qos/lanes/loss_notice.hpp"

#include <ranges>

#include "protocol/base/text.hpp"
#include "protocol/topic.hpp"
#include "protocol/wire/header_check.hpp"
#include "protocol/wire/packing.hpp"

namespace plait::qos {
namespace {

constexpr std::size_t max_loss_patterns = 128;

}  // namespace

wire::LossT to_wire(const Loss& loss, Instant now) {
  wire::LossT notice{.origin = std::string(loss.origin),
                     .cause = static_cast<std::uint8_t>(loss.cause),
                     .count = loss.count,
                     .durable = loss.durable,
                     .unlikely = loss.unlikely};
  notice.patterns.assign(loss.patterns.begin(), loss.patterns.end());
  if (!loss.pattern.empty()) notice.patterns.emplace_back(loss.pattern);
  std::ranges::copy(loss.told | std::views::take(max_loss_patterns),
                    std::back_inserter(notice.told));
  if (loss.confirmed_since != Instant::min())
    notice.within_us = (std::max(now - loss.confirmed_since, 0ns) + age_error) / 1us;
  if (loss.confirmed_until != never)
    notice.before_us = std::max<Duration>(now - loss.confirmed_until, 1us) / 1us;
  return notice;
}

protocol::BatchPtr make_loss_notice(const overlay::Self& sender, const wire::LossT& loss) {
  Bytes record;
  protocol::append_record(record, {.topic = "$plait/loss", .payload = protocol::pack(loss)});
  return std::make_shared<const protocol::Batch>(
      wire::Provenance(PublisherId::none, 0, sender.id, sender.incarnation, 0, 0),
      protocol::Selection(protocol::run_of(0)), record);
}

wire::LossT read_loss_notice(const protocol::Batch& batch) {
  auto loss =
      protocol::unpack_checked<wire::LossT>(Bytes(batch.message(batch.present().first()).payload));
  if (loss.cause > static_cast<std::uint8_t>(wire::GapCause::MAX) ||
      std::max(loss.patterns.size(), loss.told.size()) > max_loss_patterns)
    throw protocol::WireError("a notice of loss is malformed");
  protocol::check_received([&] {
    std::ranges::for_each(loss.patterns, protocol::check_pattern);
    std::ranges::for_each(loss.told, protocol::check_pattern);
  });
  loss.origin = protocol::printable(loss.origin);
  return loss;
}

Loss from_wire(const wire::LossT& loss, Instant born) {
  Loss read{{}, loss.origin, wire::GapCause{loss.cause}, loss.count, loss.durable, loss.unlikely};
  if (loss.patterns.size() == 1) {
    read.pattern = loss.patterns.front();
  } else {
    read.patterns = loss.patterns;
  }
  read.told = loss.told;
  if (loss.within_us != 0) read.confirmed_since = protocol::micros_before(born, loss.within_us);
  if (loss.before_us != 0) read.confirmed_until = protocol::micros_before(born, loss.before_us);
  return read;
}

}  // namespace plait::qos
