// The jobs in an edge's own logs that its members did while it was alone, until they are uploaded.
#pragma once

#include "broker/core/queues/offset_set.hpp"
#include "protocol/base/ids.hpp"

namespace plait::broker::queues {

struct DoneJobs {
  std::map<std::pair<LogId, GroupId>, OffsetSet> offsets;
  bool unsaved = false;
};

}  // namespace plait::broker::queues
