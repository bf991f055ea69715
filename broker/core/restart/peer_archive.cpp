#include "broker/core/restart/peer_archive.hpp"

#include "broker/store/batch_record.hpp"
#include "broker/store/session_keys.hpp"
#include "protocol/stream_marks.hpp"
#include "protocol/wire/packing.hpp"

namespace plait::broker::restart {
namespace {

constexpr std::string_view peer_prefix = "peer/";
constexpr std::string_view summary_prefix = "summary/";
constexpr std::string_view owed_prefix = "owed/";
constexpr std::string_view continuity_key = "continuity";

}  // namespace

std::vector<qos::Parcel> to_resend(const std::vector<qos::Parcel>& parcels) {
  std::vector<qos::Parcel> fresh;
  protocol::StreamMarks marks;
  const bool paged = std::ranges::any_of(parcels, [](const auto& each) { return !each.batch; });
  for (qos::Parcel parcel : parcels) {
    std::uint64_t& epoch = parcel.epoch.first_sequence;
    if (paged || parcel.latest_of > 0) {
      epoch += epoch == qos::resent_epoch && parcel.epoch.retry ? 1 : 0;
    } else if (const auto sorted = marks.sort(*parcel.batch, parcel.wanted, {epoch});
               !parcel.claims && parcel.dropped_before == 0) {
      parcel.wanted = sorted.fresh.united(sorted.overtaken);
    }
    epoch = std::max(epoch, qos::resent_epoch);
    if (!parcel.wanted.empty()) fresh.push_back(std::move(parcel));
  }
  return fresh;
}

std::map<BrokerId, stored::PeerT> PeerArchive::load() {
  std::map<BrokerId, stored::PeerT> peers;
  for (const auto& [key, value] : storage_.take_saved(peer_prefix))
    peers[BrokerId{store::numbers_in<1>(key)[0]}] = protocol::unpack<stored::PeerT>(value);
  for (const auto& [key, value] : storage_.take_saved(summary_prefix)) {
    const auto peer = peers.find(BrokerId{store::numbers_in<1>(key)[0]});
    if (peer == peers.end()) continue;
    wire::SummaryT summary{.broker = peer->first, .incarnation = peer->second.incarnation};
    for (stored::InterestT& each : protocol::unpack<stored::PeerSummaryT>(value).interests) {
      summary.added.push_back({.pattern = std::move(each.pattern),
                               .filter = std::move(each.filter),
                               .group = each.group,
                               .away = true});
    }
    summaries_.apply(summary);
    versions_[peer->first] = {};
  }
  return peers;
}

LeftOver PeerArchive::take_left_over() {
  LeftOver left{.owed = take_owed()};
  const Bytes value = storage_.take_saved(continuity_key)[""];
  if (value.empty()) return left;
  storage_.put(std::string(continuity_key), std::nullopt);
  const auto record = protocol::unpack<stored::ContinuityT>(value);
  if (left.owed.size() >= record.owed) left.continuity = record.token;
  return left;
}

std::vector<qos::Owed> PeerArchive::take_owed() {
  std::map<std::uint64_t, stored::OwedT> records;
  for (const auto& [key, value] : storage_.take_saved(owed_prefix)) {
    storage_.put(std::string(owed_prefix) + key, std::nullopt);
    records[store::numbers_in<1>(key)[0]] = protocol::unpack<stored::OwedT>(value);
  }
  std::vector<qos::Owed> owed;
  std::map<std::uint64_t, protocol::BatchPtr> batches;
  std::map<std::uint64_t, std::size_t> page_sizes;
  for (const auto& [number, record] : records) page_sizes[record.page] += record.bytes;
  std::map<std::uint64_t, qos::PagePtr> pages;
  for (const auto& [number, record] : records) {
    if (record.page != 0 && !pages.contains(record.page))
      pages[record.page] = pages_.adopt(record.page, page_sizes[record.page]);
    if (record.batch) batches[number] = store::from_record(*record.batch);
    // A disk that filled up at the shutdown may have taken this record, but not the larger one.
    const protocol::BatchPtr batch = batches[record.batch ? number : record.batch_in];
    if (!batch && record.page == 0) continue;
    const protocol::Selection wanted =
        batch && record.wanted.empty() ? batch->present() : store::from_record(record.wanted);
    if (batch ? !batch->present().contains(wanted) : wanted.empty())
      throw protocol::WireError("a stored message for another broker is malformed");
    qos::Claims claims{.exclusive = record.claims_only, .served = record.claims_served};
    for (const stored::ClaimT& claim : record.claims)
      claims.groups[claim.group] = store::from_record(claim.messages);
    owed.push_back(
        {record.destination,
         {.batch = batch,
          .wanted = wanted,
          .born = storage_.clock().presumed_when(Duration(record.born_ns)),
          .epoch = {record.epoch_first},
          .claims = claims.groups.empty() ? nullptr : std::make_shared<const qos::Claims>(claims),
          .dropped_before = record.dropped_before,
          .latest_of = record.latest_of,
          .paged = {batch ? nullptr : pages[record.page], record.page_index, record.bytes}}});
  }
  return owed;
}

void PeerArchive::put(BrokerId broker, const stored::PeerT& peer) {
  storage_.put(store::key_of(peer_prefix, broker), protocol::pack(peer));
}

void PeerArchive::erase(BrokerId broker) {
  storage_.put(store::key_of(peer_prefix, broker), std::nullopt);
  erase_summary(broker);
}

void PeerArchive::erase_summary(BrokerId broker) {
  if (versions_.erase(broker) > 0)
    storage_.put(store::key_of(summary_prefix, broker), std::nullopt);
}

void PeerArchive::put_summaries(const std::map<BrokerId, stored::PeerT>& peers) {
  for (const auto& [broker, held] : summaries_.all()) {
    const std::pair version(held.incarnation, held.version);
    if (!peers.contains(broker) || std::exchange(versions_[broker], version) == version) continue;
    stored::PeerSummaryT record;
    for (const auto& [interest, id] : held.interests)
      record.interests.push_back({.pattern = interest.pattern, .filter = interest.filter});
    for (const auto& [share, id] : held.shares) {
      record.interests.push_back({.pattern = share.interest.pattern,
                                  .filter = share.interest.filter,
                                  .group = share.group});
    }
    storage_.put(store::key_of(summary_prefix, broker), protocol::pack(record));
  }
}

void PeerArchive::put(LeftOver left) {
  if (left.continuity != 0) {
    storage_.put(
        std::string(continuity_key),
        protocol::pack(stored::ContinuityT{.token = left.continuity, .owed = left.owed.size()}));
  }
  put_owed(std::move(left.owed));
}

void PeerArchive::put_owed(std::vector<qos::Owed> owed) {
  for (; owed_count_ > owed.size(); --owed_count_)
    storage_.put(store::key_of(owed_prefix, owed_count_), std::nullopt);
  owed_count_ = 0;
  owed_pages_.clear();
  add_owed(std::move(owed));
}

void PeerArchive::add_owed(std::vector<qos::Owed> owed) {
  std::ranges::stable_sort(owed, {}, [](const qos::Owed& each) { return each.parcel.order; });
  std::map<const protocol::Batch*, std::uint64_t> written;
  for (const auto& [destination, parcel] : owed) {
    stored::OwedT record;
    record.destination = destination;
    const std::uint64_t number = ++owed_count_;
    if (!parcel.batch) {
      owed_pages_.insert(parcel.paged.page);
      record.page = parcel.paged.page->key;
      record.page_index = parcel.paged.index;
      record.bytes = parcel.paged.footprint;
    } else if (const auto [first, fresh] = written.try_emplace(parcel.batch.get(), number); fresh) {
      record.batch = std::make_unique<stored::BatchT>(
          store::to_record(*parcel.batch, parcel.batch->present()));
    } else {
      record.batch_in = first->second;
    }
    record.wanted = store::to_record(parcel.wanted);
    record.born_ns = storage_.clock().presumed_at(parcel.born).count();
    record.epoch_first = parcel.epoch.first_sequence;
    record.dropped_before = parcel.dropped_before;
    record.latest_of = parcel.latest_of;
    if (parcel.claims) {
      record.claims_only = parcel.claims->exclusive;
      record.claims_served = parcel.claims->served;
      for (const auto& [group, messages] : parcel.claims->groups)
        record.claims.push_back({.group = group, .messages = store::to_record(messages)});
    }
    storage_.put(store::key_of(owed_prefix, number), protocol::pack(record));
  }
}

}  // namespace plait::broker::restart
