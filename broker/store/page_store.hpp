// Writes and reads the pages of backlogs. A page is erased in the save after its last reference has
// gone, so a stored record never names one that is not there. Pages take at most half of the disk's
// room.
#pragma once

#include <set>

#include "broker/store/storage.hpp"
#include "protocol/base/random.hpp"
#include "qos/page.hpp"

namespace plait::broker::store {

class PageStore {
 public:
  /// The content is empty if the page is lost.
  using WasRead = std::function<void(const qos::Page&, const Bytes& content, Instant now)>;

  PageStore(Storage& storage, protocol::Random& random);

  [[nodiscard]] bool present() const { return storage_.present(); }
  [[nodiscard]] bool has_room() const;
  /// As much is being written as one commit should carry.
  [[nodiscard]] bool busy() const;
  [[nodiscard]] std::size_t bytes() const { return ledger_->bytes; }
  [[nodiscard]] const Clock& clock() const { return storage_.clock(); }

  qos::PagePtr write(Bytes content);
  [[nodiscard]] bool can_read(const qos::Page& page) const;
  /// Does nothing unless it can. `done` may be called at once, and is not if the page has gone.
  void read(const qos::PagePtr& page, WasRead done, Instant now);

  /// For a page that a stored record names.
  qos::PagePtr adopt(std::uint64_t key, std::size_t size);
  /// The pages that have not been adopted by now belong to nobody.
  void handle_restored();

  [[nodiscard]] bool has_garbage() const { return !ledger_->garbage.empty(); }
  /// Call as a save begins, after the records that name pages have been put.
  void save();

 private:
  /// Pages may outlive this class.
  struct Ledger {
    std::size_t bytes = 0;
    std::deque<std::uint64_t> garbage;
  };

  Storage& storage_;
  protocol::Random& random_;
  std::shared_ptr<Ledger> ledger_ = std::make_shared<Ledger>();
  std::set<std::uint64_t> unclaimed_;
  std::size_t writing_ = 0;
  std::size_t reading_ = 0;
};

}  // namespace plait::broker::store
