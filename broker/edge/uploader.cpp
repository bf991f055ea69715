#include "broker/edge/uploader.hpp"

#include <stored_edge_generated.h>

#include "protocol/wire/packing.hpp"
#include "qos/lanes/loss_notice.hpp"

namespace plait::broker::edge {
namespace {

constexpr std::string_view uploads_key = "uploads";
/// After a crash, what was uploaded this lately is offered again.
constexpr Duration uploads_save_delay = 1s;
constexpr std::uint32_t upload_page = 256 * KiB;
constexpr Duration unreadable_rest = 1s;

}  // namespace

Uploader::Uploader(const overlay::Self& self, store::Storage& storage,
                   durable::LogDirectory& directory, const durable::LogStates& states,
                   durable::LogWriter& writer, CoreView& view, routing::RemoteSummaries& summaries,
                   qos::LaneTable& table, qos::Outbound& outbound)
    : self_(self),
      storage_(storage),
      directory_(directory),
      states_(states),
      writer_(writer),
      view_(view),
      table_(table),
      outbound_(outbound),
      matches_(summaries.index()) {
  if (const Bytes value = storage.take_saved(uploads_key)[""]; !value.empty()) {
    for (const stored::Uploaded& each : protocol::unpack<stored::UploadsT>(value).logs)
      logs_[each.log()] = {each.end(), each.end()};
    return;
  }
  // A broker that has retired from the core has handed its logs over.
  for (const auto& [id, record] : directory.logs()) {
    const std::uint64_t end = storage.extent(id).end;
    if (record.origin == self.name &&
        std::ranges::count(record.holders, self.name) < std::ssize(record.holders) &&
        !record.open())
      logs_[id] = {end, end};
  }
  if (!logs_.empty()) writer.leave_logs_behind();
  save();
}

void Uploader::save() {
  save_at_ = never;
  stored::UploadsT uploads;
  for (const auto& [id, log] : logs_) uploads.logs.emplace_back(id, log.uploaded);
  storage_.put(std::string(uploads_key), protocol::pack(uploads));
}

void Uploader::follow_directory() {
  if (std::exchange(followed_, directory_.version() + 1) == directory_.version() + 1) return;
  for (const auto& [id, record] : directory_.logs()) {
    if (record.origin == self_.name) logs_[id].pattern = record.pattern;
  }
  std::erase_if(logs_, [&](const auto& entry) {
    return directory_.find(entry.first) == nullptr && !entry.second.reading &&
           !storage_.logs().contains(entry.first);
  });
}

void Uploader::advance(bool online, Now now) {
  follow_directory();
  for (auto& [id, log] : logs_) {
    settle(id, log, now.steady);
    if (online) read(id, log, now.steady);
  }
  qos::Slice slice;
  for (bool moved = online; std::exchange(moved, false) && !slice.over();) {
    for (auto& [id, log] : logs_) {
      if (log.page.empty() || waits_for_others(log) || !send_next(log, slice, now)) continue;
      moved = true;
      settle(id, log, now.steady);
      read(id, log, now.steady);
    }
  }
  unfinished_ = slice.over();
  if (now.steady >= save_at_) save();
}

void Uploader::settle(LogId id, Log& log, Instant now) {
  const auto consumed = std::bind_front(&qos::Outbound::consumed, &outbound_);
  const std::uint64_t before = log.uploaded;
  for (; !log.flights.empty() && std::ranges::all_of(log.flights.front().stretches, consumed);
       log.flights.pop_front())
    log.uploaded = log.flights.front().end;
  if (log.flights.empty() && log.page.empty()) log.uploaded = log.next;
  writer_.handle_uploaded(id, log.uploaded);
  if (log.uploaded != before) save_at_ = std::min(save_at_, now + uploads_save_delay);
}

void Uploader::read(LogId id, Log& log, Instant now) {
  const store::LogExtent extent = storage_.extent(id);
  if (log.pattern.empty() || log.reading || !log.page.empty() || log.next >= extent.end ||
      now < log.resting_until)
    return;
  if (extent.trimmed > log.next) {
    log.next = extent.trimmed;
    outbound_.send_loss(protocol::hubs_id(), qos::Outbound::loss_lane(table_.plain_lane()),
                        qos::to_wire({log.pattern, self_.name, wire::GapCause::retention, 0}),
                        false, now);
  }
  log.reading = true;
  storage_.read({.log = id, .offset = log.next, .max_bytes = upload_page},
                [this, id](store::Read& read, bool failed, Instant then) {
                  Log& own = logs_.at(id);
                  own.reading = false;
                  if (failed) own.resting_until = then + unreadable_rest;
                  if (failed) save_at_ = std::min(save_at_, own.resting_until);
                  if (failed || storage_.extent(id).trimmed > own.next) return;
                  std::ranges::move(protocol::LogEntry::decode_all(id, read.frames),
                                    std::back_inserter(own.page));
                  own.next = std::max(own.next, read.page.next);
                });
}

bool Uploader::waits_for_others(const Log& log) const {
  return std::ranges::any_of(logs_, [&](const auto& entry) {
    const Log& other = entry.second;
    if (&other == &log || other.pattern.empty() || !protocol::overlap(other.pattern, log.pattern))
      return false;
    return other.page.empty() ? other.reading
                              : other.page.front().batch->taken() < log.page.front().batch->taken();
  });
}

bool Uploader::send_next(Log& log, qos::Slice& slice, Now now) {
  const auto& [batch, epoch_first, hole_end] = log.page.front();
  const BrokerId hubs = protocol::hubs_id();
  const auto is_full = [&](const qos::LanePart& part) {
    const qos::LaneSender* sender = outbound_.owing(part.lane, hubs);
    return sender != nullptr && sender->bytes() >= qos::edge_lane_window;
  };
  if (std::ranges::any_of(table_.split(*batch, batch->present()), is_full)) return false;
  view_.cover(*batch, batch->present());
  slice.spend(qos::Slice::per_batch + matcher_.match(*batch, batch->present(), {&matches_}).steps);
  protocol::Selection wanted;
  for (const routing::Hit& hit : matches_.hits()) wanted.add(hit.run);

  Flight flight{.end = batch->place().first_offset() + batch->present().end()};
  for (qos::LanePart& part : wanted.empty() ? qos::LaneParts() : table_.split(*batch, wanted)) {
    const qos::Arrival arrival{.batch = batch,
                               .wanted = std::move(part.selection),
                               .born = now.steady - std::max(0ns, now.wall - batch->taken()),
                               .epoch = {.first_sequence = epoch_first, .hole_end = hole_end}};
    outbound_.push(part.lane, arrival, {{hubs, arrival.wanted}}, {}, now.steady);
    if (const qos::LaneSender* sender = outbound_.owing(part.lane, hubs))
      flight.stretches.push_back({hubs, part.lane, sender->stream(), sender->next_sequence()});
  }
  log.flights.push_back(std::move(flight));
  log.page.pop_front();
  return true;
}

std::uint64_t Uploader::waiting() const {
  std::uint64_t count = 0;
  for (const auto& [id, log] : logs_) {
    const store::LogExtent extent = storage_.extent(id);
    count += states_.find(id).epochs.count(std::clamp(log.uploaded, extent.trimmed, extent.end),
                                           extent.end);
  }
  return count;
}

}  // namespace plait::broker::edge
