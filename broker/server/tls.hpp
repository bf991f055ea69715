// TLS over a TCP stream. OpenSSL works on the socket itself and reads one record at a time, so the
// only input that the socket does not know of is the rest of a record. The process ignores SIGPIPE.
#pragma once

#include <unordered_map>

#include "broker/server/chores.hpp"
#include "broker/server/credentials.hpp"
#include "broker/server/tcp.hpp"

namespace plait::broker::server {

inline void release_chain(STACK_OF(X509) * chain) {
  sk_X509_pop_free(chain, X509_free);
}

/// A certificate that the other end of a connection showed, and what it proved then. It never
/// changes, so that it can be judged again while another thread has the stream.
struct Presented {
  OwnedCertificate certificate;
  openssl::Owned<STACK_OF(X509), release_chain> intermediates;
  /// The broker that was dialled, or empty for a connection that was accepted.
  std::string peer;
  bool may_link = false;
  Verdict proof{};
};

/// The credentials in force, and the peers' certificates that were accepted under them. It has to
/// outlast handshakes.
class Tls {
 public:
  using Revoked = std::function<void(ConnectionId, const std::string& reason)>;

  Tls(Credentials credentials, Chores& chores, Revoked revoked);

  /// For handshakes from now on. Open streams are judged again, in the next turns.
  void replace(Credentials credentials);

 private:
  friend class TlsStream;

  [[nodiscard]] Verdict judge(const Presented& presented, bool again) const;
  /// Why the trust in force no longer grants what the certificate proved, or nothing.
  [[nodiscard]] std::string objection(const Presented& presented) const;
  void watch(ConnectionId id, std::weak_ptr<const Presented> presented);

  Credentials credentials_;
  Chores& chores_;
  Revoked revoked_;
  std::unordered_map<ConnectionId, std::weak_ptr<const Presented>> watched_;
  /// When `watched_` reaches this size, the entries of closed connections are taken out.
  std::size_t purge_at_ = 0;
};

class TlsStream final : public Stream {
 public:
  /// `peer` is the broker that was dialled, or empty for a connection that was accepted.
  TlsStream(Tls& tls, ConnectionId id, std::unique_ptr<TcpStream> tcp, std::string peer);
  TlsStream(const TlsStream&) = delete;
  TlsStream& operator=(const TlsStream&) = delete;

  /// Call it whenever the stream is readable, until it is `established` or this returns a cause.
  std::string shake_hands();
  [[nodiscard]] bool established() const { return established_; }
  /// What the other end's certificate proves, if it showed one.
  [[nodiscard]] const Verdict* proof() const { return presented_ ? &presented_->proof : nullptr; }

  Transfer read(std::span<char> into) override;
  Transfer write(ByteView bytes) override;
  void end_output() override;
  void when_readable(std::function<void()> ready) override;
  void when_writable(std::function<void()> ready) override;
  [[nodiscard]] std::string source() const override { return tcp_->source(); }
  [[nodiscard]] bool hung_up() override { return tcp_->hung_up(); }
  void stop_watching() override { tcp_->stop_watching(); }
  [[nodiscard]] Underlay underlay() override { return {tcp_->descriptor(), secret_}; }

 private:
  friend Tls;

  static int verify(X509_STORE_CTX* context, void* unused);
  /// Notes any failure of an OpenSSL call that returned `result`, and returns its SSL_ERROR_*.
  int note_stop(int result);

  Tls& tls_;
  ConnectionId id_;
  std::unique_ptr<TcpStream> tcp_;
  std::string peer_;
  openssl::Owned<SSL, SSL_free> ssl_;
  /// Null again once the output has ended, when there is nothing left to revoke.
  std::shared_ptr<const Presented> presented_;
  /// Exported when the handshake ends, as another thread may have `ssl_` afterwards.
  Bytes secret_;
  /// Why nothing more passes.
  std::string failure_;
  bool established_ = false;
  bool output_ended_ = false;
  bool read_needs_room_ = false;
  bool write_needs_input_ = false;
};

}  // namespace plait::broker::server
