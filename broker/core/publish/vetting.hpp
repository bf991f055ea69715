// Finds the messages of a batch that cannot be taken: for its user's rights, for want of room among
// the retained messages, for an empty id, or because they follow one that was refused.
#pragma once

#include "broker/core/publish/publishers.hpp"
#include "broker/core/retained/store.hpp"

namespace plait::broker {

class Vetting {
 public:
  Vetting(retained::Store& retained, const store::Storage& storage, const Publishers& publishers)
      : retained_(retained), storage_(storage), publishers_(publishers) {}

  /// It reserves room for the retained messages that it lets pass. Unless the batch is
  /// `conditional`, it has no ids.
  std::vector<Refused> vet(Session& session, const protocol::Batch& batch, bool conditional,
                           Instant now);
  /// The part has left the Intake. A batch's reservation ends with its last part.
  void release(std::uint64_t first_offset, std::size_t messages);

 private:
  struct Reservation {
    std::size_t messages;
    std::size_t bytes;
  };

  retained::Store& retained_;
  const store::Storage& storage_;
  const Publishers& publishers_;
  /// The room that waiting batches were promised: in all, and by their offsets.
  std::size_t reserved_ = 0;
  std::map<std::uint64_t, Reservation> reservations_;
};

}  // namespace plait::broker
