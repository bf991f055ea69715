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
    const auto saved = protocol::unpack<stored::UploadsT>(value);
    for (const stored::Uploaded& each : saved.logs) logs_[each.log()] = {each.end(), each.end()};
    for (const stored::DoneJobs& each : saved.done)
      done_.offsets[{each.log(), each.group()}][each.first()] = each.end();
    for (const stored::WithheldT& each : saved.withheld) {
      logs_[each.log].withheld_from = each.from;
      for (const std::string& pattern : each.patterns) logs_[each.log].withheld.add(pattern);
    }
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
  for (const auto& [id, log] : logs_) {
    uploads.logs.emplace_back(id, log.uploaded);
    if (log.withheld_from != UINT64_MAX)
      uploads.withheld.push_back(
          {.log = id, .from = log.withheld_from, .patterns = log.withheld.patterns()});
  }
  for (auto& [key, ranges] : done_.offsets) {
    const auto log = logs_.find(key.first);
    const std::uint64_t needed =
        log == logs_.end() ? UINT64_MAX
                           : std::max(storage_.extent(key.first).trimmed,
                                      std::min(log->second.uploaded, log->second.withheld_from));
    ranges.erase(ranges.begin(), queues::first_after(ranges, needed));
    for (const auto& [first, end] : ranges)
      uploads.done.emplace_back(key.first, key.second, first, end);
  }
  std::erase_if(done_.offsets, [](const auto& entry) { return entry.second.empty(); });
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

bool Uploader::advance(bool online, Now now) {
  follow_directory();
  const bool widened = online && std::exchange(widenings_, view_.widenings()) != view_.widenings();
  for (auto& [id, log] : logs_) {
    if (widened) rewind(id, log);
    settle(id, log, now.steady);
    if (online) read(id, log, now.steady);
  }
  qos::Slice slice;
  bool sent = false;
  for (bool moved = online; std::exchange(moved, false) && !slice.over();) {
    for (auto& [id, log] : logs_) {
      if (log.page.empty() || waits_for_others(log) || !send_next(log, slice, now)) continue;
      sent = moved = true;
      settle(id, log, now.steady);
      read(id, log, now.steady);
    }
  }
  unfinished_ = slice.over();
  if (std::exchange(done_.unsaved, false))
    save_at_ = std::min(save_at_, now.steady + uploads_save_delay);
  if (now.steady >= save_at_) save();
  return sent;
}

void Uploader::rewind(LogId id, Log& log) {
  if (std::ranges::none_of(log.withheld.patterns(),
                           std::bind_front(&CoreView::wants_all_of_some, &view_)))
    return;
  if (log.uploaded >= log.again_until) log.again.clear();
  std::ranges::copy(log.withheld.patterns(), std::back_inserter(log.again));
  log.again_until = std::max(log.again_until, log.uploaded);
  log.next = log.uploaded =
      std::min(log.uploaded,
               std::max(std::exchange(log.withheld_from, UINT64_MAX), storage_.extent(id).trimmed));
  log.withheld = protocol::PatternSet(advertised_patterns);
  log.page.clear();
  log.flights.clear();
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
    overtaken_ = true;
    outbound_.send_loss(protocol::hubs_id(), qos::Outbound::notice_lane(),
                        qos::to_wire({log.pattern, self_.name, wire::GapCause::retention, 0}, now),
                        false, now);
  }
  log.reading = true;
  storage_.read({.log = id, .offset = log.next, .max_bytes = upload_page},
                [this, id, from = log.next](store::Read& read, bool failed, Instant then) {
                  Log& own = logs_.at(id);
                  own.reading = false;
                  if (failed) own.resting_until = then + unreadable_rest;
                  if (failed) save_at_ = std::min(save_at_, own.resting_until);
                  if (failed || own.next != from || storage_.extent(id).trimmed > from) return;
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

protocol::Selection Uploader::choose(Log& log, const protocol::Batch& batch, qos::Slice& slice) {
  const std::uint64_t offset = batch.place().first_offset() + batch.present().first();
  slice.spend(qos::Slice::per_batch + matcher_.match(batch, batch.present(), {&matches_}).steps);
  protocol::Selection wanted;
  for (const routing::Hit& hit : matches_.hits()) wanted.add(hit.run);
  protocol::Selection chosen;
  std::string_view noted;
  batch.present().for_each([&](std::size_t index) {
    const std::string_view topic = batch.message(index).topic;
    if (offset < log.again_until && !protocol::any_covers(log.again, topic)) return;
    if (wanted.contains(protocol::Selection(protocol::run_of(index)))) {
      chosen.add(protocol::run_of(index));
    } else if (std::exchange(noted, topic) != topic) {
      log.withheld.add(topic);
      log.withheld_from = std::min(log.withheld_from, offset);
    }
  });
  return chosen;
}

bool Uploader::send_next(Log& log, qos::Slice& slice, Now now) {
  const auto& [batch, epoch_first, hole_end] = log.page.front();
  const BrokerId hubs = protocol::hubs_id();
  const auto is_full = [&](const qos::LanePart& part) {
    const qos::LaneSender* sender = outbound_.owing(part.lane, hubs);
    return sender != nullptr && sender->bytes() >= qos::edge_lane_window;
  };
  if (std::ranges::any_of(table_.split(*batch, batch->present()), is_full)) return false;
  // A hub would drop what it has not asked for.
  view_.cover(*batch, batch->present());
  if (!view_.answered()) return false;
  const protocol::Selection wanted =
      is_private(*batch) ? protocol::Selection() : choose(log, *batch, slice);

  Flight flight{.end = batch->place().first_offset() + batch->present().end()};
  for (qos::LanePart& part : wanted.empty() ? qos::LaneParts() : table_.split(*batch, wanted)) {
    const qos::Arrival arrival{.batch = batch,
                               .wanted = std::move(part.selection),
                               .born = now.steady - std::max(0ns, now.wall - batch->taken()),
                               .epoch = {.first_sequence = epoch_first, .hole_end = hole_end}};
    qos::ClaimsByBroker claims;
    const LogId id = batch->place().log();
    for (auto at = done_.offsets.lower_bound({id, {}});
         at != done_.offsets.end() && at->first.first == id; ++at) {
      const auto& [key, ranges] = *at;
      if (auto done = queues::offsets_among(ranges, batch->place().first_offset(), arrival.wanted);
          !done.empty())
        claims.try_emplace(hubs, qos::Claims{.served = true}).first->second.groups[key.second] =
            std::move(done);
    }
    outbound_.push(part.lane, arrival, {{hubs, arrival.wanted}}, claims, now.steady);
    outbound_.extend(flight.stretches, hubs, part.lane);
  }
  log.flights.push_back(std::move(flight));
  log.page.pop_front();
  return true;
}

protocol::Position Uploader::unsent() const {
  protocol::Position position = protocol::Position::parse("earliest");
  for (const auto& [id, log] : logs_) {
    if (const std::uint64_t sent = log.flights.empty() ? log.uploaded : log.flights.back().end;
        sent > 0)
      position.next[id] = sent;
  }
  return position;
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
