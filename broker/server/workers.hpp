// The threads that run the tasks of queries. They start with the first task, so a broker without
// queries has none. All calls are on the loop's thread.
#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/thread_pool.hpp>

#include "broker/node/node.hpp"
#include "broker/server/spill_file.hpp"

namespace plait::broker::server {

class Workers {
 public:
  Workers(boost::asio::io_context& io, Node& node, std::size_t threads)
      : io_(io), node_(node), threads_(threads) {
    node.provide_spill(open_spill_file);
  }

  /// Starts every task that the node has.
  void dispatch();
  /// Gives the node the tasks that have ended.
  void collect();
  [[nodiscard]] bool has_ended() const { return !ended_.empty(); }

 private:
  struct Ended {
    query_layer::TaskPtr task;
    Duration took;
  };

  boost::asio::io_context& io_;
  Node& node_;
  std::size_t threads_;
  std::vector<Ended> ended_;
  std::optional<boost::asio::thread_pool> pool_;
};

}  // namespace plait::broker::server
