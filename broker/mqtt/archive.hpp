// Keeps in the store the MQTT sessions that outlive their connections. It writes behind them: a
// record for each, and an item for each serial of its outbox that is still there when the session
// is next looked at. A client that keeps up therefore costs hardly any writes.
#pragma once

#include "broker/history/followers.hpp"
#include "broker/mqtt/sessions.hpp"

namespace plait::broker::mqtt {

class Archive {
 public:
  /// Brings back the sessions that the store has. Throws WireError.
  Archive(Sessions& sessions, Subscriptions& subscriptions, const history::Followers& followers,
          overlay::Connections& connections, store::Storage& storage, Now now);

  /// Call at the end of every turn.
  void advance(Now now);
  [[nodiscard]] Instant next_deadline() const { return stirred_ ? save_at_ : never; }
  void save(Now now);

 private:
  struct Saved {
    std::string key;
    /// The store has the items after the first serial, up to the second.
    std::uint64_t consumed = 0;
    std::uint64_t added = 0;
    std::uint64_t revisions = 0;
    /// Changes whenever its record may have.
    std::array<std::uint64_t, 5> activity{};
  };

  void restore(const std::string& key, const Bytes& record, std::map<std::string, Bytes>& items,
               Now now);
  void save(const Client& client, Saved& saved, Now now);
  void save_items(const Outbox& outbox, Saved& saved, Instant now);
  void erase_items(Saved& saved, std::uint64_t through);

  Sessions& sessions_;
  Subscriptions& subscriptions_;
  const history::Followers& followers_;
  overlay::Connections& connections_;
  store::Storage& storage_;
  std::map<PublisherId, Saved> saved_;
  bool stirred_ = false;
  Instant save_at_;
};

}  // namespace plait::broker::mqtt
