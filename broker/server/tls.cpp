#include "broker/server/tls.hpp"

#include "protocol/base/text.hpp"

namespace plait::broker::server {
namespace {

std::string describe_refusal(const X509* certificate, int error, std::string_view peer) {
  const std::string subject = "the certificate of " + protocol::quote(common_name(certificate));
  if (is_unknown_authority(error)) return subject + " is from an unknown CA";
  switch (error) {
    case X509_V_ERR_HOSTNAME_MISMATCH:
      if (is_for_edge(certificate))
        return fmt::format("{} is an edge's, and only a core broker can be dialled", subject);
      return fmt::format("{} does not name the broker {}", subject, peer);
    case X509_V_ERR_CERT_HAS_EXPIRED:
      return subject + ", or that of its CA, has expired";
    case X509_V_ERR_CERT_REVOKED:
      return subject + " is revoked";
    case X509_V_ERR_CRL_HAS_EXPIRED:
      return "the list in tls.crl has expired; renew it and reload";
    default:
      return fmt::format("{} is refused: {}", subject, X509_verify_cert_error_string(error));
  }
}

std::string describe_protocol_failure() {
  const int reason = ERR_GET_REASON(ERR_peek_error());
  const std::string text = openssl::take_error();
  switch (reason) {
    case SSL_R_WRONG_VERSION_NUMBER:
    case SSL_R_HTTP_REQUEST:
    case SSL_R_UNKNOWN_PROTOCOL:
    case SSL_R_PACKET_LENGTH_TOO_LONG:
      return "the other end sent plain text where TLS is expected";
    default:
      return reason >= SSL_AD_REASON_OFFSET ? "the other end refused: " + text : text;
  }
}

/// Keying material (RFC 5705) for a link's datagram channel.
Bytes export_secret(SSL* ssl) {
  constexpr std::string_view label = "EXPORTER-plait-datagrams";
  Bytes secret(32, '\0');
  openssl::must(SSL_export_keying_material(ssl, reinterpret_cast<unsigned char*>(secret.data()),
                                           secret.size(), label.data(), label.size(), nullptr, 0,
                                           0) == 1);
  return secret;
}

}  // namespace

Tls::Tls(Credentials credentials, Chores& chores, Revoked revoked)
    : credentials_(std::move(credentials)), chores_(chores), revoked_(std::move(revoked)) {
  SSL_CTX_set_cert_verify_callback(credentials_.context(), TlsStream::verify, nullptr);
}

void Tls::replace(Credentials credentials) {
  credentials_ = std::move(credentials);
  SSL_CTX_set_cert_verify_callback(credentials_.context(), TlsStream::verify, nullptr);
  for (const auto& entry : watched_) {
    chores_.add([this, entry] {
      const std::shared_ptr<const Presented> presented = entry.second.lock();
      const std::string reason = presented ? objection(*presented) : "";
      if (!reason.empty()) revoked_(entry.first, reason);
    });
  }
}

void Tls::watch(ConnectionId id, std::weak_ptr<const Presented> presented) {
  watched_[id] = std::move(presented);
  if (watched_.size() < purge_at_) return;
  std::erase_if(watched_, [](const auto& entry) { return entry.second.expired(); });
  purge_at_ = 2 * watched_.size();
}

Verdict Tls::judge(const Presented& presented, bool again) const {
  const std::string& peer = presented.peer;
  Verdict verdict =
      credentials_.trust().judge(presented.certificate.get(), presented.intermediates.get(),
                                 peer.empty() ? Side::dialler : Side::listener, again);
  // An authority that was tried in vain leaves errors, which would pass for the stream's own.
  ERR_clear_error();
  if (!presented.may_link) {
    verdict.brokers.clear();
    verdict.edge.clear();
  }
  if (verdict.error == X509_V_OK && !peer.empty()) {
    std::erase_if(verdict.brokers, [&](const std::string& name) { return name != peer; });
    if (verdict.brokers.empty()) verdict.error = X509_V_ERR_HOSTNAME_MISMATCH;
  }
  return verdict;
}

std::string Tls::objection(const Presented& presented) const {
  const X509* certificate = presented.certificate.get();
  const Verdict now = judge(presented, true);
  if (now.error != X509_V_OK) return describe_refusal(certificate, now.error, presented.peer);
  const auto kept = [&](const std::string& name) {
    return std::ranges::count(now.brokers, name) > 0;
  };
  const Verdict& proof = presented.proof;
  if ((proof.user.empty() || proof.user == now.user) &&
      (proof.edge.empty() || proof.edge == now.edge) && std::ranges::all_of(proof.brokers, kept))
    return {};
  return fmt::format("the certificate of {} no longer proves what it did",
                     protocol::quote(common_name(certificate)));
}

TlsStream::TlsStream(Tls& tls, ConnectionId id, std::unique_ptr<TcpStream> tcp, std::string peer)
    : tls_(tls),
      id_(id),
      tcp_(std::move(tcp)),
      peer_(std::move(peer)),
      ssl_(openssl::must(SSL_new(tls.credentials_.context()))) {
  openssl::must(SSL_set_fd(ssl_.get(), tcp_->descriptor()));
  openssl::must(SSL_set_ex_data(ssl_.get(), 0, this));
  if (peer_.empty()) {
    SSL_set_accept_state(ssl_.get());
  } else {
    SSL_set_min_proto_version(ssl_.get(), TLS1_3_VERSION);
    SSL_set_verify(ssl_.get(), SSL_VERIFY_PEER, nullptr);
    SSL_set_connect_state(ssl_.get());
  }
}

int TlsStream::verify(X509_STORE_CTX* context, void* /*unused*/) {
  const auto* ssl =
      static_cast<SSL*>(X509_STORE_CTX_get_ex_data(context, SSL_get_ex_data_X509_STORE_CTX_idx()));
  TlsStream& stream = *static_cast<TlsStream*>(SSL_get_ex_data(ssl, 0));
  X509* certificate = X509_STORE_CTX_get0_cert(context);
  X509_up_ref(certificate);
  const auto presented = std::make_shared<Presented>(
      Presented{.certificate = OwnedCertificate(certificate),
                .intermediates{X509_chain_up_ref(X509_STORE_CTX_get0_untrusted(context)), {}},
                .peer = stream.peer_,
                .may_link = SSL_version(ssl) >= TLS1_3_VERSION});
  presented->proof = stream.tls_.judge(*presented, false);
  const int error = presented->proof.error;
  X509_STORE_CTX_set_error(context, error);
  if (error != X509_V_OK) {
    stream.failure_ = describe_refusal(certificate, error, stream.peer_);
    return 0;
  }
  stream.presented_ = presented;
  stream.tls_.watch(stream.id_, presented);
  return 1;
}

int TlsStream::note_stop(int result) {
  const int system_error = errno;
  const int stop = SSL_get_error(ssl_.get(), result);
  if (stop == SSL_ERROR_WANT_READ || stop == SSL_ERROR_WANT_WRITE || !failure_.empty()) return stop;
  if (stop == SSL_ERROR_SSL) {
    failure_ = describe_protocol_failure();
  } else if (stop == SSL_ERROR_SYSCALL && system_error != 0) {
    failure_ = std::generic_category().message(system_error);
  } else {
    failure_ = closed_by_other_end;
  }
  return stop;
}

std::string TlsStream::shake_hands() {
  ERR_clear_error();
  const int result = SSL_do_handshake(ssl_.get());
  established_ = result == 1;
  if (established_) secret_ = export_secret(ssl_.get());
  read_needs_room_ = !established_ && note_stop(result) == SSL_ERROR_WANT_WRITE;
  return failure_;
}

Transfer TlsStream::read(std::span<char> into) {
  // After a failed handshake, input is read only to be dropped, so it need not be good TLS.
  if (output_ended_ && !established_) return tcp_->read(into);
  ERR_clear_error();
  read_needs_room_ = false;
  std::size_t total = 0;
  while (failure_.empty() && total < into.size()) {
    std::size_t size = 0;
    if (SSL_read_ex(ssl_.get(), &into[total], into.size() - total, &size) != 1) {
      read_needs_room_ = note_stop(0) == SSL_ERROR_WANT_WRITE;
      break;
    }
    total += size;
  }
  return {total, failure_};
}

Transfer TlsStream::write(ByteView bytes) {
  ERR_clear_error();
  write_needs_input_ = false;
  std::size_t total = 0;
  while (failure_.empty() && total < bytes.size()) {
    std::size_t size = 0;
    if (SSL_write_ex(ssl_.get(), &bytes[total], bytes.size() - total, &size) == 1) {
      total += size;
    } else if (SSL_get_error(ssl_.get(), 0) == SSL_ERROR_SYSCALL) {
      // Reading stays possible, as the other end may have said why it went.
      return {total, std::string(closed_by_other_end)};
    } else {
      write_needs_input_ = note_stop(0) == SSL_ERROR_WANT_READ;
      break;
    }
  }
  return {total, failure_};
}

void TlsStream::end_output() {
  if (std::exchange(output_ended_, true)) return;
  presented_.reset();
  if (established_ && failure_.empty()) SSL_shutdown(ssl_.get());
  tcp_->end_output();
}

void TlsStream::when_readable(std::function<void()> ready) {
  if (established_ && (SSL_pending(ssl_.get()) > 0 || !failure_.empty())) {
    tcp_->soon(std::move(ready));
  } else if (read_needs_room_) {
    tcp_->when_writable(std::move(ready));
  } else {
    tcp_->when_readable(std::move(ready));
  }
}

void TlsStream::when_writable(std::function<void()> ready) {
  if (write_needs_input_) {
    tcp_->when_readable(std::move(ready));
  } else {
    tcp_->when_writable(std::move(ready));
  }
}

}  // namespace plait::broker::server
