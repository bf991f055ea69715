// The spill files of queries with an end. They lie in the temporary folder without a name, so they
// go with the process.
#pragma once

#include "query_layer/operators/spill.hpp"

namespace plait::broker::server {

/// Throws SpillError. The file refuses to grow into the last twentieth, or gibibyte, of its disk.
std::unique_ptr<query_layer::SpillFile> open_spill_file();

}  // namespace plait::broker::server
