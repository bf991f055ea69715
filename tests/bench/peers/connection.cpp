#include "connection.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

namespace plait::peers {

using broker::openssl::must;

Connection::Connection(std::uint16_t port, Side side, bool tls, std::unique_ptr<Speaker> speaker)
    : speaker_(std::move(speaker)) {
  lab::set_option(socket_, IPPROTO_TCP, TCP_NODELAY, 1);
  if (!lab::connect_loopback(socket_, port)) throw std::runtime_error("the server refuses a dial");
  if (tls) start_tls(side);
  lab::checked(::fcntl(socket_.get(), F_SETFL, O_NONBLOCK), "fcntl");
  flush();
}

/// Both servers get the same cipher. The certificate is this program's own, so it is not checked.
void Connection::start_tls(Side side) {
  // NATS says one line before the handshake.
  for (char byte = 0; side == Side::nats && byte != '\n';)
    std::ignore = passed(::recv(socket_.get(), &byte, 1, 0));
  const broker::openssl::Owned<SSL_CTX, SSL_CTX_free> context(must(SSL_CTX_new(TLS_method())));
  must(SSL_CTX_set_ciphersuites(context.get(), "TLS_AES_128_GCM_SHA256"));
  ssl_.reset(must(SSL_new(context.get())));
  must(SSL_set_fd(ssl_.get(), socket_.get()));
  must(SSL_connect(ssl_.get()) == 1);
}

std::size_t Connection::passed(ssize_t result) const {
  if (result > 0) return result;
  if (result < 0 && errno == EAGAIN) return 0;
  throw std::runtime_error("the server closed a connection");
}

bool Connection::flush() {
  while (true) {
    if (output_.empty()) speaker_->write(output_);
    if (output_.empty()) return true;
    const ByteView rest = ByteView(output_).substr(written_);
    written_ += passed(ssl_ ? SSL_write(ssl_.get(), rest.data(), static_cast<int>(rest.size()))
                            : ::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL));
    if (written_ < output_.size()) return false;
    output_.clear();
    written_ = 0;
  }
}

void Connection::receive(const Speaker::OnMessage& on_message) {
  constexpr int record_size = 16 * KiB;
  thread_local std::vector<char> buffer(320 * KiB);
  std::size_t size = partial_.copy(buffer.data(), partial_.size());
  if (!ssl_) size += passed(::recv(socket_.get(), &buffer[size], buffer.size() - size, 0));
  for (std::size_t got = 1; ssl_ && got > 0 && size + record_size <= buffer.size(); size += got)
    got = passed(SSL_read(ssl_.get(), &buffer[size], record_size));
  ByteView input(buffer.data(), size);
  speaker_->read(input, on_message);
  partial_ = input;
}

}  // namespace plait::peers
