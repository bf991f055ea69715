// The node's end of a stream that an I/O thread reads and writes. That thread reads ahead by a
// bounded amount, and writes one piece at a time. The last byte of a piece counts as taken only
// when the kernel has them all, so that the node queues, and closes, just as it does without a
// thread.
#pragma once

#include "broker/server/io_threads.hpp"

namespace plait::broker::server {

class ThreadedStream final : public Stream {
 public:
  /// The waits of `stream` call back on that thread.
  ThreadedStream(IoThread& thread, std::unique_ptr<Stream> stream);
  ~ThreadedStream() override;
  ThreadedStream(const ThreadedStream&) = delete;
  ThreadedStream& operator=(const ThreadedStream&) = delete;

  Transfer read(std::span<char> into) override;
  Transfer write(ByteView bytes) override;
  void end_output() override;
  void when_readable(std::function<void()> ready) override;
  void when_writable(std::function<void()> ready) override;
  [[nodiscard]] std::string source() const override { return carrier_.source(); }
  [[nodiscard]] bool hung_up() override { return carrier_.hung_up(); }
  void stop_watching() override { carrier_.stop_watching(); }
  [[nodiscard]] Underlay underlay() override { return carrier_.underlay(); }

 private:
  /// The state on the node's thread, and the half that runs on the I/O thread.
  struct News;
  class Pump;

  IoThread& thread_;
  Stream& carrier_;
  std::shared_ptr<News> news_;
  std::shared_ptr<Pump> pump_;
  /// Bytes that the node has read, and that the pump has not yet been given as new credit.
  std::size_t unreported_ = 0;
  /// The last byte of the last piece has yet to be offered again.
  bool owes_byte_ = false;
};

}  // namespace plait::broker::server
