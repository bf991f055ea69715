#include "broker/net/tls.hpp"

#include <fmt/format.h>

#include "protocol/text.hpp"

namespace plait::broker::net {
namespace {

std::string describe_refusal(const X509* certificate, int error, std::string_view peer) {
  const std::string subject = "the certificate of " + protocol::quote(common_name(certificate));
  if (is_unknown_authority(error)) return subject + " is from an unknown CA";
  switch (error) {
    case X509_V_ERR_HOSTNAME_MISMATCH:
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
  const std::string text = take_openssl_error();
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

}  // namespace

Tls::Tls(Credentials credentials, Chores& chores, Revoked revoked)
    : credentials_(std::move(credentials)), chores_(chores), revoked_(std::move(revoked)) {
  SSL_CTX_set_cert_verify_callback(credentials_.context(), TlsStream::verify, nullptr);
}

void Tls::replace(Credentials credentials) {
  credentials_ = std::move(credentials);
  SSL_CTX_set_cert_verify_callback(credentials_.context(), TlsStream::verify, nullptr);
  for (const auto& entry : streams_) {
    if (!entry.second->proof()) continue;
    chores_.add([this, id = entry.first] {
      const auto found = streams_.find(id);
      if (found == streams_.end()) return;
      if (const std::string reason = found->second->objection(); !reason.empty()) {
        revoked_(id, reason);
      }
    });
  }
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
  tls_.streams_.emplace(id_, this);
}

TlsStream::~TlsStream() {
  tls_.streams_.erase(id_);
}

int TlsStream::verify(X509_STORE_CTX* context, void* /*unused*/) {
  const auto* ssl =
      static_cast<SSL*>(X509_STORE_CTX_get_ex_data(context, SSL_get_ex_data_X509_STORE_CTX_idx()));
  TlsStream& stream = *static_cast<TlsStream*>(SSL_get_ex_data(ssl, 0));
  X509* certificate = X509_STORE_CTX_get0_cert(context);
  Verdict verdict = stream.judge(certificate, X509_STORE_CTX_get0_untrusted(context), false);
  X509_STORE_CTX_set_error(context, verdict.error);
  if (verdict.error != X509_V_OK) {
    stream.failure_ = describe_refusal(certificate, verdict.error, stream.peer_);
    return 0;
  }
  stream.proof_ = std::move(verdict);
  return 1;
}

Verdict TlsStream::judge(X509* certificate, STACK_OF(X509) * intermediates, bool again) const {
  Verdict verdict = tls_.credentials_.trust().judge(
      certificate, intermediates, peer_.empty() ? Side::dialler : Side::listener, again);
  // An authority that was tried in vain leaves errors, which would pass for the stream's own.
  ERR_clear_error();
  if (SSL_version(ssl_.get()) < TLS1_3_VERSION) verdict.brokers.clear();
  if (verdict.error == X509_V_OK && !peer_.empty()) {
    std::erase_if(verdict.brokers, [this](const std::string& name) { return name != peer_; });
    if (verdict.brokers.empty()) verdict.error = X509_V_ERR_HOSTNAME_MISMATCH;
  }
  return verdict;
}

std::string TlsStream::objection() const {
  X509* certificate = SSL_get0_peer_certificate(ssl_.get());
  if (certificate == nullptr || output_ended_) return {};
  const Verdict now = judge(certificate, SSL_get_peer_cert_chain(ssl_.get()), true);
  if (now.error != X509_V_OK) return describe_refusal(certificate, now.error, peer_);
  const auto kept = [&](const std::string& name) {
    return std::ranges::count(now.brokers, name) > 0;
  };
  const bool same_user = proof_->user.empty() || proof_->user == now.user;
  if (same_user && std::ranges::all_of(proof_->brokers, kept)) return {};
  return fmt::format("the certificate of {} no longer proves what it did",
                     protocol::quote(common_name(certificate)));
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
  read_needs_room_ = !established_ && note_stop(result) == SSL_ERROR_WANT_WRITE;
  return failure_;
}

Transfer TlsStream::read(std::span<char> into) {
  // What follows is read only to be dropped, so it need not be good TLS.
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
  if (established_ && failure_.empty()) SSL_shutdown(ssl_.get());
  tcp_->end_output();
}

void TlsStream::when_readable(std::function<void()> ready) {
  if (established_ && (SSL_pending(ssl_.get()) > 0 || !failure_.empty())) {
    tls_.chores_.add(std::move(ready));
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

}  // namespace plait::broker::net
