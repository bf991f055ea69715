// Keeps the copies of other brokers' logs that their records ask of this one. It follows each log
// by offset, and each fetch tells the origin what has been synced here.
#pragma once

#include "broker/history/courier.hpp"
#include "broker/history/log_directory.hpp"
#include "broker/store/storage.hpp"

namespace plait::broker::history {

class Copier {
 public:
  Copier(const overlay::Self& self, LogDirectory& directory, store::Storage& storage,
         Courier& courier)
      : self_(self), directory_(directory), storage_(storage), courier_(courier) {}

  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const;

 private:
  struct Copying {
    BrokerId origin;
    Ticket ticket{};
    /// Entries on their way to the disk.
    std::size_t unsynced = 0;
    std::uint32_t page_size = 0;
    Instant resting_until{};
  };

  void follow_directory();
  void handle_page(LogId log, Courier::Page& page, Instant now);

  const overlay::Self& self_;
  LogDirectory& directory_;
  store::Storage& storage_;
  Courier& courier_;
  std::uint64_t followed_ = 0;
  std::map<LogId, Copying> copies_;
};

}  // namespace plait::broker::history
