#include "broker/queries/residents.hpp"

#include <fmt/format.h>

#include "broker/queries/checkpointer.hpp"
#include "broker/store/packing.hpp"
#include "protocol/refusal.hpp"
#include "protocol/text.hpp"

namespace plait::broker::queries {

class Residents::Resident final : public Tenant {
 public:
  Resident(const Services& services, Host& host, std::string name, Definition definition,
           std::optional<stored::CheckpointT> checkpoint, Now now)
      : services_(services),
        host_(host),
        name_(std::move(name)),
        definition_(std::move(definition)),
        session_(services.open_session(window_, nullptr, "query " + name_)),
        checkpointer_(services, host, name_, definition_.id) {
    try {
      Launch launch{
          query_layer::plan_query(definition_.sql), definition_.time, {}, std::move(checkpoint)};
      if (!definition_.from.empty()) launch.replay = {protocol::Position::parse(definition_.from)};
      id_ = host.start(launch, *this, now);
    } catch (const protocol::InputError& error) {
      handle_failure(error.what(), now.steady);
    }
  }

  ~Resident() override {
    if (id_ != QueryId::none) host_.stop(id_);
    services_.switchboard.end(session_, {}, false);
  }

  void handle_failure(const std::string& reason, Instant now) override {
    if (!error_.empty()) return;
    error_ = reason;
    services_.effects.log(overlay::Severity::warning, "query {} has stopped: {}",
                          protocol::quote(name_), protocol::printable(reason));
    if (id_ == QueryId::none) return;
    last_figures_ = host_.report(id_, now);
    for (const std::string_view name : {"rows_in_per_s", "rows_out_per_s", "lag_ms", "state_bytes"})
      last_figures_[name] = 0;
    host_.stop(std::exchange(id_, QueryId::none));
  }

  /// Returns when to call again.
  Instant keep(bool closing, Instant now) {
    if (id_ == QueryId::none) return never;
    return receiving_ ? checkpointer_.advance(id_, window_.sizes.empty(), closing, now) : never;
  }
  [[nodiscard]] bool saved() const {
    return id_ == QueryId::none || !receiving_ || checkpointer_.current(id_);
  }

  [[nodiscard]] boost::json::object report(Instant now) const {
    boost::json::object report = id_ != QueryId::none ? host_.report(id_, now) : last_figures_;
    report["id"] = definition_.id;
    report["unstored"] = window_.count;
    if (window_.count > 0) report["error"] = "some results were refused: " + window_.refusal;
    report["state"] = receiving_ ? "running" : "starting";
    if (!error_.empty()) {
      report["state"] = "failed";
      report["error"] = error_;
    }
    return report;
  }

 private:
  /// The batches that have not been acknowledged.
  struct Window final : Edge {
    void handle_acknowledged(Session& /*session*/,
                             std::span<const std::uint64_t> first_sequences) override {
      for (const std::uint64_t first : first_sequences) bytes -= sizes.extract(first).mapped();
    }
    void handle_refused(Session& /*session*/, std::uint64_t /*first_sequence*/,
                        const Refused& refused) override {
      count += refused.messages.count();
      refusal = refused.reason;
    }
    // It has no subscriptions.
    void handle_confirmed(Session& /*session*/, SubscriptionId /*id*/,
                          const std::vector<std::string>& /*unreachable*/) override {}
    void handle_revoked(Session& /*session*/, SubscriptionId /*id*/,
                        const std::string& /*reason*/) override {}

    std::map<std::uint64_t, std::size_t> sizes;
    std::size_t bytes = 0;
    /// The results that could not be stored, and the last cause.
    std::uint64_t count = 0;
    std::string refusal;
  };

  RightsPtr renew_rights() override {
    const config::Access& access = services_.options.access;
    const bool removed = access.enforced() &&
                         definition_.password_at == services_.overlay.self().name &&
                         !access.passwords.contains(definition_.user);
    RightsPtr rights = removed ? nullptr : services_.admission.renew({definition_.user, {}});
    if (!rights) {
      throw protocol::Refusal(
          wire::RefusalCause::not_authorized,
          fmt::format("broker {} does not admit the user {}", services_.overlay.self().name,
                      protocol::quote(definition_.user)));
    }
    rights->require(Action::publish, definition_.into);
    return session_.rights = std::move(rights);
  }

  [[nodiscard]] std::string_view topic() const override { return definition_.into; }
  [[nodiscard]] bool has_room() const override {
    return window_.bytes < protocol::publish_window && services_.intake.has_room(session_);
  }

  void write(ByteView records, std::size_t count, Now now) override {
    window_.sizes.emplace(next_sequence_, records.size());
    window_.bytes += records.size();
    services_.intake.handle_publish(
        session_, {.first_sequence = next_sequence_, .count = static_cast<std::uint16_t>(count)},
        records, now);
    next_sequence_ += count;
  }

  void handle_receiving(const std::vector<std::string>& /*unreachable*/) override {
    receiving_ = true;
  }

  const Services& services_;
  Host& host_;
  std::string name_;
  Definition definition_;
  Window window_;
  Session session_;
  Checkpointer checkpointer_;
  std::uint64_t next_sequence_ = 1;
  QueryId id_{};
  bool receiving_ = false;
  std::string error_;
  boost::json::object last_figures_;
};

Residents::Residents(const Services& services, Host& host, Catalog& catalog)
    : services_(services),
      host_(host),
      catalog_(catalog),
      checkpoints_(services.storage.take_saved(checkpoint_prefix)) {}

Residents::~Residents() = default;

void Residents::advance(Now now) {
  for (const std::string& name : catalog_.take_changed()) {
    if (residents_.erase(name) > 0)
      services_.storage.put(std::string(checkpoint_prefix) + name, std::nullopt);
    const Definition* definition = catalog_.find(name);
    if (definition == nullptr) continue;
    if (definition->host == services_.overlay.self().name) {
      residents_.emplace(name,
                         std::make_unique<Resident>(services_, host_, name, *definition,
                                                    take_checkpoint(name, definition->id), now));
    }
    // Two brokers may each have taken one part of a loop before hearing of the other.
    std::vector<std::string> loop = catalog_.loop_through(*definition);
    if (loop.empty()) continue;
    loop.push_back(name);
    for (const std::string& member : loop) {
      const auto resident = residents_.find(member);
      if (resident == residents_.end()) continue;
      resident->second->handle_failure(
          protocol::printable(
              fmt::format("these queries feed each other in a loop: {}", fmt::join(loop, ", "))),
          now.steady);
    }
  }
}

std::optional<stored::CheckpointT> Residents::take_checkpoint(const std::string& name,
                                                              std::uint64_t definition) {
  const auto value = checkpoints_.extract(name);
  if (!value) return std::nullopt;
  auto checkpoint = store::unpack<stored::CheckpointT>(value.mapped());
  return checkpoint.id == definition ? std::optional(std::move(checkpoint)) : std::nullopt;
}

void Residents::keep(Instant now) {
  if (!services_.storage.present() || (!host_.take_confirmed() && now < keep_at_ && !closing_))
    return;
  keep_at_ = never;
  for (const auto& [name, resident] : residents_)
    keep_at_ = std::min(keep_at_, resident->keep(closing_, now));
}

bool Residents::saved() const {
  return std::ranges::all_of(residents_, [](const auto& entry) { return entry.second->saved(); });
}

boost::json::object Residents::reports(std::string_view name, Instant now) const {
  boost::json::object reports;
  auto [at, end] =
      name.empty() ? std::pair(residents_.begin(), residents_.end()) : residents_.equal_range(name);
  for (; at != end; ++at) reports[at->first] = at->second->report(now);
  if (const Definition* known = catalog_.find(name); known != nullptr && reports.empty()) {
    reports[name] = {{"id", known->id}, {"state", "starting"}};
  }
  return reports;
}

}  // namespace plait::broker::queries
