#include "broker/server/credentials.hpp"

#include <fmt/ranges.h>
#include <openssl/x509v3.h>

#include "broker/server/security/certificates.hpp"
#include "protocol/base/text.hpp"

namespace plait::broker::server {
namespace {

constexpr int expiry_notice_days = 14;
/// Bounds the memory that an unauthenticated peer can make a handshake hold.
constexpr long max_chain_size = 32 * KiB;

void check_dates(const PemFile& file, const X509* certificate, std::vector<std::string>& warnings) {
  const ASN1_TIME* start = X509_get0_notBefore(certificate);
  const ASN1_TIME* end = X509_get0_notAfter(certificate);
  if (X509_cmp_current_time(end) < 0) file.refuse(fmt::format("expired on {}", time_text(end)));
  if (X509_cmp_current_time(start) > 0) {
    file.refuse(fmt::format("is not valid until {}; check the clock", time_text(start)));
  }
  if (int days = 0;
      ASN1_TIME_diff(&days, nullptr, nullptr, end) == 1 && days < expiry_notice_days) {
    warnings.push_back(file.remark(fmt::format("expires on {}", time_text(end))));
  }
}

void check_fit_for_edge(const PemFile& file, X509* certificate, const overlay::Options& self) {
  if (!self.edge) {
    file.refuse(R"(is an edge's, and this is a core broker; set role = "edge", or use a )"
                "certificate from `plait certs broker`");
  }
  if (edge_name(certificate) != self.name) {
    file.refuse(fmt::format(
        "does not name this edge, so it cannot link: it is for {}, and needs the common name {}, "
        "the alternative name URI:{} and the usage serverAuth",
        protocol::quote(common_name(certificate)), self.name, edge_marker));
  }
}

void check_fit_for_links(const PemFile& file, X509* certificate, const config::Settings& settings,
                         std::vector<std::string>& warnings) {
  const overlay::Options& self = settings.node.overlay;
  const config::TlsSettings& tls = *settings.tls;
  const std::vector<std::string> names = broker_names(certificate);
  if (is_for_edge(certificate)) {
    check_fit_for_edge(file, certificate, self);
  } else if (std::ranges::count(names, self.name) == 0) {
    const std::string fault = fmt::format(
        "does not name this broker, so it cannot link: {}",
        names.empty()
            ? fmt::format("it needs the alternative name DNS:{} and the usage serverAuth",
                          self.name)
            : fmt::format("it names {}, and needs {} in just that spelling",
                          protocol::printable(fmt::to_string(fmt::join(names, ", "))), self.name));
    if (!self.peers.empty() || (tls.brokers && !tls.brokers->empty())) file.refuse(fault);
    if (!tls.brokers && !tls.ca.empty() && settings.address_of(config::Service::native) &&
        settings.encrypts(config::Service::native)) {
      warnings.push_back(file.remark(fault));
    }
  }
  if (!self.peers.empty() && X509_check_purpose(certificate, X509_PURPOSE_SSL_CLIENT, 0) != 1) {
    file.refuse("lacks the usage clientAuth, which a broker needs to dial its peers");
  }
}

void configure(SSL_CTX* context) {
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_security_level(context, 2);
  openssl::must(SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20"));
  SSL_CTX_set_max_cert_list(context, max_chain_size);
  // No session is ever resumed, so each connection is judged by the trust then in force. The
  // protocols above frame their messages, so a missing close_notify cuts none short unnoticed.
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_options(context,
                      SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
  SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                SSL_MODE_RELEASE_BUFFERS);
  // An endless run of records without data must not keep one read from returning.
  SSL_CTX_clear_mode(context, SSL_MODE_AUTO_RETRY);
}

}  // namespace

Credentials::Credentials(const config::Settings& settings, std::vector<std::string>& warnings)
    : chain_(PemFile{"cert", settings.tls->cert}.certificates()),
      trust_(*settings.tls, chain_),
      context_(openssl::must(SSL_CTX_new(TLS_method()))) {
  const PemFile cert_file{"cert", settings.tls->cert};
  const PemFile key_file{"key", settings.tls->key};
  X509* own = chain_.front().get();
  const OwnedKey key = key_file.key();
  if (X509_check_private_key(own, key.get()) != 1) {
    key_file.refuse(fmt::format("does not match the first certificate in {}",
                                protocol::quote(cert_file.path.string())));
  }
  check_dates(cert_file, own, warnings);
  check_fit_for_links(cert_file, own, settings, warnings);

  configure(context());
  const auto use = [&](long result) {
    if (result != 1) cert_file.refuse("cannot be used: " + openssl::take_error());
  };
  use(SSL_CTX_use_certificate(context(), own));
  use(SSL_CTX_use_PrivateKey(context(), key.get()));
  for (const OwnedCertificate& issuer : std::span(chain_).subspan(1)) {
    use(SSL_CTX_add1_chain_cert(context(), issuer.get()));
  }
  // A browser then offers only a certificate that could be accepted.
  for (const OwnedCertificate& authority : trust_.authorities()) {
    openssl::must(SSL_CTX_add_client_CA(context(), authority.get()));
  }
  SSL_CTX_set_verify(context(), trust_.authorities().empty() ? SSL_VERIFY_NONE : SSL_VERIFY_PEER,
                     nullptr);
}

}  // namespace plait::broker::server
