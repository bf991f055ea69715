// The thread that runs the store's jobs. All calls are on the loop's thread.
#pragma once

#include <filesystem>

#include <boost/asio/io_context.hpp>
#include <boost/asio/thread_pool.hpp>

#include "broker/node/node.hpp"

namespace plait::broker::server {

class Disk {
 public:
  /// Without a folder there is no store. Throws std::runtime_error.
  Disk(boost::asio::io_context& io, const std::optional<std::filesystem::path>& folder,
       std::uint64_t fresh_id);

  /// Reads what the store holds. Only before the first job.
  std::optional<store::Contents> load(bool reset_time);

  /// Starts every job that the node has.
  void dispatch(Node& node);
  /// Gives the node the jobs that have ended.
  void collect(Node& node);
  [[nodiscard]] bool has_ended() const { return !ended_.empty(); }

 private:
  boost::asio::io_context& io_;
  std::unique_ptr<store::Store> store_;
  std::vector<std::unique_ptr<store::Job>> ended_;
  std::optional<boost::asio::thread_pool> thread_;
};

}  // namespace plait::broker::server
