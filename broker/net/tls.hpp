// TLS over a TCP stream. OpenSSL works on the socket itself and reads one record at a time, so the
// only input that the socket does not know of is the rest of a record. The process ignores SIGPIPE.
#pragma once

#include <unordered_map>

#include "broker/net/chores.hpp"
#include "broker/net/credentials.hpp"
#include "broker/net/tcp.hpp"

namespace plait::broker::net {

class TlsStream;

/// The credentials in force, and the streams that rest on them. It has to outlast those.
class Tls {
 public:
  using Revoked = std::function<void(ConnectionId, const std::string& reason)>;

  Tls(Credentials credentials, Chores& chores, Revoked revoked);

  /// For handshakes from now on. Open streams are judged again, in the next turns.
  void replace(Credentials credentials);

 private:
  friend TlsStream;

  Credentials credentials_;
  Chores& chores_;
  Revoked revoked_;
  std::unordered_map<ConnectionId, TlsStream*> streams_;
};

class TlsStream final : public Stream {
 public:
  /// `peer` is the broker that was dialled, or empty for a connection that was accepted.
  TlsStream(Tls& tls, ConnectionId id, std::unique_ptr<TcpStream> tcp, std::string peer);
  ~TlsStream() override;
  TlsStream(const TlsStream&) = delete;
  TlsStream& operator=(const TlsStream&) = delete;

  /// Call it whenever the stream is readable, until it is `established` or this returns a cause.
  std::string shake_hands();
  [[nodiscard]] bool established() const { return established_; }
  /// What the other end's certificate proves, if it showed one.
  [[nodiscard]] const std::optional<Verdict>& proof() const { return proof_; }

  Transfer read(std::span<char> into) override;
  Transfer write(ByteView bytes) override;
  void end_output() override;
  void when_readable(std::function<void()> ready) override;
  void when_writable(std::function<void()> ready) override;
  [[nodiscard]] std::string source() const override { return tcp_->source(); }
  [[nodiscard]] bool hung_up() override { return tcp_->hung_up(); }

 private:
  friend Tls;

  static int verify(X509_STORE_CTX* context, void* unused);
  [[nodiscard]] Verdict judge(X509* certificate, STACK_OF(X509) * intermediates, bool again) const;
  /// Why the trust in force no longer grants what the certificate proved, or nothing.
  [[nodiscard]] std::string objection() const;
  /// After a call that returned `result` and moved nothing: what it waits for, as SSL_ERROR_*.
  int note_stop(int result);

  Tls& tls_;
  ConnectionId id_;
  std::unique_ptr<TcpStream> tcp_;
  std::string peer_;
  openssl::Owned<SSL, SSL_free> ssl_;
  std::optional<Verdict> proof_;
  /// Why nothing more passes.
  std::string failure_;
  bool established_ = false;
  bool output_ended_ = false;
  bool read_needs_room_ = false;
  bool write_needs_input_ = false;
};

}  // namespace plait::broker::net
