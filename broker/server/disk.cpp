#include "broker/server/disk.hpp"

#include <csignal>
#include <fstream>

#include <boost/asio/post.hpp>

#include "broker/store/data_dir.hpp"

namespace plait::broker::server {

Disk::Disk(boost::asio::io_context& io, const std::optional<std::filesystem::path>& folder,
           std::uint64_t fresh_id)
    : io_(io) {
  if (!folder) return;
  // A limit on the size of files is then a write that fails, as on a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  store_ = store::open_store(*folder, fresh_id);
  thread_.emplace(1);
}

std::optional<store::Contents> Disk::load(bool reset_time) {
  if (!store_) return std::nullopt;
  store::Contents contents = store_->load();
  contents.reset_time = reset_time;
  std::string boot;
  if (std::getline(std::ifstream("/proc/sys/kernel/random/boot_id"), boot))
    contents.boot = protocol::stable_hash(boot);
  return contents;
}

void Disk::dispatch(Node& node) {
  if (!thread_) return;
  while (std::unique_ptr<store::Job> next = node.poll_job(std::chrono::steady_clock::now())) {
    boost::asio::post(*thread_, [this, job = std::move(next)]() mutable {
      job->run(*store_);
      boost::asio::post(
          io_, [this, ended = std::move(job)]() mutable { ended_.push_back(std::move(ended)); });
    });
  }
}

void Disk::collect(Node& node) {
  for (std::unique_ptr<store::Job>& job : ended_)
    node.handle_job(std::move(job), std::chrono::steady_clock::now());
  ended_.clear();
}

}  // namespace plait::broker::server
