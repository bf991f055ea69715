#include "broker/edge/first_backlog.hpp"

namespace plait::broker::edge {
namespace {

constexpr std::string_view briefed_key = "briefed";
/// A start reads all the records. Writing them afresh leaves out what the lanes have dropped, and
/// only names what they have put into pages.
constexpr std::size_t rewrite_after = 64 * MiB;

}  // namespace

FirstBacklog::FirstBacklog(store::Storage& storage, restart::PeerArchive& archive,
                           qos::Outbound& outbound, qos::SavePoints& saves)
    : storage_(storage),
      archive_(archive),
      outbound_(outbound),
      saves_(saves),
      was_kept_(storage.present() && storage.take_saved(briefed_key).empty()) {
  if (was_kept_) outbound.on_owed = std::bind_front(&FirstBacklog::add, this);
}

void FirstBacklog::add(BrokerId destination, const qos::Parcel& parcel) {
  // Logs and retained messages are stored anyway.
  if (parcel.at_stake() == 0 || parcel.latest_of > 0) return;
  for (qos::Parcel& own : restart::to_resend({parcel}))
    archive_.add_owed({{destination, std::move(own)}});
  added_bytes_ += parcel.batch ? parcel.batch->footprint() : 0;
  saves_.require();
}

void FirstBacklog::handle_policies() {
  if (outbound_.on_owed && !unsure_) outbound_.extend(unsure_.emplace(), protocol::hubs_id());
}

void FirstBacklog::advance() {
  if (!outbound_.on_owed) return;
  if (unsure_ &&
      std::ranges::all_of(*unsure_, std::bind_front(&qos::Outbound::consumed, &outbound_))) {
    outbound_.on_owed = nullptr;
    archive_.put_owed({});
    storage_.put(std::string(briefed_key), "1");
  } else if (added_bytes_ >= rewrite_after) {
    added_bytes_ = 0;
    std::vector<qos::Owed> owed;
    for (qos::Parcel& parcel : restart::to_resend(outbound_.debts()[protocol::hubs_id()].parcels))
      owed.push_back({protocol::hubs_id(), std::move(parcel)});
    archive_.put_owed(std::move(owed));
  }
}

}  // namespace plait::broker::edge
