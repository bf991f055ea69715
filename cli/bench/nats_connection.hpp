// A blocking connection to a NATS server on loopback, with large reads and writes.
#pragma once

#include <fmt/format.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include "cli/bench/endpoints.hpp"
#include "cli/bench/nats_text.hpp"
#include "lab/socket.hpp"
#include "protocol/base/limits.hpp"

namespace plait::cli {

class NatsConnection {
 public:
  /// Returns once the server has acted on the `opening` commands.
  NatsConnection(std::uint16_t port, std::string_view opening) : socket_(lab::tcp_socket()) {
    const timeval timeout{.tv_sec = bench_timeout / 1s};
    lab::set_option(socket_, IPPROTO_TCP, TCP_NODELAY, 1);
    ::setsockopt(socket_.get(), SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    if (!lab::connect_loopback(socket_, port)) {
      throw std::system_error(errno, std::generic_category(), "cannot connect to nats-server");
    }
    write(fmt::format("{}{}PING\r\n", nats_greeting, opening));
    while (!answered_) {
      if (!fill(bench_timeout)) throw std::runtime_error("nats-server does not answer");
      take_payload();
    }
  }

  void write(std::string_view bytes) {
    while (!bytes.empty()) {
      bytes.remove_prefix(
          lab::checked(::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL),
                       "cannot write to nats-server"));
    }
  }

  std::optional<std::string_view> next_payload(Duration timeout) {
    do {
      if (const std::optional<std::string_view> payload = take_payload()) return payload;
    } while (fill(timeout));
    return std::nullopt;
  }

  /// Of the message that next_payload() has just given, which has to have one.
  [[nodiscard]] std::string_view reply_subject() const {
    const std::string_view head = line_.substr(0, line_.rfind(' '));
    return head.substr(head.rfind(' ') + 1);
  }

 private:
  std::optional<std::string_view> take_payload() {
    std::string_view rest(buffer_.data() + start_, end_ - start_);
    while (const std::optional<NatsItem> item = take_nats_item(rest)) {
      start_ = end_ - rest.size();
      line_ = item->line;
      if (item->payload) return item->payload;
      if (item->line == "PING") write("PONG\r\n");
      if (item->line == "PONG") answered_ = true;
    }
    return std::nullopt;
  }

  bool fill(Duration timeout) {
    constexpr std::size_t read_size = 256 * KiB;
    pollfd input{.fd = socket_.get(), .events = POLLIN};
    if (::poll(&input, 1, static_cast<int>(timeout / 1ms)) <= 0) return false;
    if (start_ > 0) std::copy(buffer_.data() + start_, buffer_.data() + end_, buffer_.data());
    end_ -= std::exchange(start_, 0);
    buffer_.resize(std::max(buffer_.size(), end_ + read_size));
    const ssize_t got = lab::checked(::recv(socket_.get(), &buffer_[end_], read_size, 0),
                                     "cannot read from nats-server");
    if (got == 0) throw std::runtime_error("nats-server closed the connection");
    end_ += got;
    return true;
  }

  lab::Descriptor socket_;
  std::string buffer_;
  std::size_t start_ = 0;
  std::size_t end_ = 0;
  std::string_view line_;
  bool answered_ = false;
};

}  // namespace plait::cli
