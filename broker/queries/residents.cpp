#include "broker/queries/residents.hpp"

#include <fmt/format.h>

#include "protocol/refusal.hpp"
#include "protocol/text.hpp"

namespace plait::broker::queries {

class Residents::Resident final : public Tenant {
 public:
  Resident(const Services& services, Host& host, std::string name, Definition definition, Now now)
      : services_(services),
        host_(host),
        name_(std::move(name)),
        definition_(std::move(definition)),
        session_(services.open_session(window_, nullptr, "query " + name_)) {
    try {
      id_ = host.start(query_layer::plan_query(definition_.sql), definition_.time, *this, now);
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

  [[nodiscard]] boost::json::object report(Instant now) const {
    boost::json::object report = id_ != QueryId::none ? host_.report(id_, now) : last_figures_;
    report["id"] = definition_.id;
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
    // It has no subscriptions.
    void handle_confirmed(Session& /*session*/, SubscriptionId /*id*/,
                          const std::vector<std::string>& /*unreachable*/) override {}
    void handle_revoked(Session& /*session*/, SubscriptionId /*id*/,
                        const std::string& /*reason*/) override {}

    std::map<std::uint64_t, std::size_t> sizes;
    std::size_t bytes = 0;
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
  std::uint64_t next_sequence_ = 1;
  QueryId id_{};
  bool receiving_ = false;
  std::string error_;
  boost::json::object last_figures_;
};

Residents::Residents(const Services& services, Host& host, Catalog& catalog)
    : services_(services), host_(host), catalog_(catalog) {}

Residents::~Residents() = default;

void Residents::advance(Now now) {
  for (const std::string& name : catalog_.take_changed()) {
    residents_.erase(name);
    const Definition* definition = catalog_.find(name);
    if (definition == nullptr) continue;
    if (definition->host == services_.overlay.self().name) {
      residents_.emplace(name,
                         std::make_unique<Resident>(services_, host_, name, *definition, now));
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
