// The frames of a work queue, for tests that play its broker.
#pragma once

#include <fmt/format.h>

#include "scripted_client.hpp"

namespace plait::client {

/// Jobs of log 5, whose payloads are their offsets.
inline Bytes jobs(std::uint64_t serial, std::uint64_t first, std::size_t count,
                  std::uint32_t tries = 1, const std::vector<SubscriptionId>& ids = {first_id}) {
  wire::DeliverT header = deliver_header(serial, count, first + 1);
  header.place = {LogId{5}, first};
  header.tries = tries;
  for (const SubscriptionId id : ids) header.targets.emplace_back(id, header.present[0]);
  std::vector<std::string> payloads(count);
  for (std::size_t i = 0; i < count; ++i) payloads[i] = std::to_string(first + i);
  return protocol::encode_frame(header, records_of(payloads));
}

/// As in "done 10+3 20+1" or "refused 10+1: why".
inline std::string text_of(const wire::SettleT& settle) {
  std::string text = EnumNameVerdict(settle.verdict);
  for (const wire::JobRun& run : settle.jobs)
    text += fmt::format(" {}+{}", run.first_offset(), run.count());
  if (!settle.reason.empty()) text += ": " + settle.reason;
  if (settle.extend_ms > 0) text += fmt::format(": {} ms", settle.extend_ms);
  return text;
}

/// A line for each Settle, Demand and Unsubscribe of a stream.
inline Lines said_of_jobs(ByteView stream) {
  Lines said;
  protocol::FrameReader reader;
  reader.feed(stream);
  while (const auto frame = reader.next()) {
    if (const auto* settle = frame->content.AsSettle()) said.push_back(text_of(*settle));
    if (const auto* demand = frame->content.AsDemand())
      said.push_back(fmt::format("demand {}", demand->received));
    if (const auto* leaves = frame->content.AsUnsubscribe())
      said.push_back(fmt::format("unsubscribe {}/{}", leaves->serial, leaves->taken));
  }
  return said;
}

}  // namespace plait::client
