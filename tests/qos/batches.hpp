// Batches for the tests of lanes and queues.
#pragma once

#include "qos/arrival.hpp"

namespace plait::qos {

/// `count` messages of publisher 1, from sequence `first` on.
inline Arrival arrival_of(std::uint64_t first, std::size_t count = 1, std::size_t size = 10) {
  Bytes records;
  for (std::size_t i = 0; i < count; ++i) {
    protocol::append_record(records, {.topic = "t", .payload = Bytes(size, 'x')});
  }
  const protocol::Selection all(protocol::run_between(0, count));
  const wire::Provenance provenance(PublisherId{1}, first, BrokerId{1}, Incarnation{1}, first, 0);
  return {.batch = std::make_shared<const protocol::Batch>(provenance, all, records),
          .wanted = all};
}

}  // namespace plait::qos
