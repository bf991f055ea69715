#include "broker/server/trust.hpp"

#include <fmt/format.h>
#include <openssl/x509v3.h>

#include "broker/server/security/certificates.hpp"
#include "protocol/base/characters.hpp"
#include "transport/revocation.hpp"

namespace plait::broker::server {
namespace {

using openssl::must;

std::string text_of(const ASN1_STRING* text) {
  unsigned char* bytes = nullptr;
  const int size = ASN1_STRING_to_UTF8(&bytes, text);
  if (size < 0) return {};
  std::string result(bytes, bytes + size);
  OPENSSL_free(bytes);
  return result;
}

int verify_chain(X509_STORE* store, X509* certificate, STACK_OF(X509) * intermediates, Side owner,
                 bool established) {
  if (store == nullptr) return X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY;
  const openssl::Owned<X509_STORE_CTX, X509_STORE_CTX_free> context(must(X509_STORE_CTX_new()));
  if (X509_STORE_CTX_init(context.get(), store, certificate, intermediates) != 1) {
    return X509_V_ERR_UNSPECIFIED;
  }
  X509_STORE_CTX_set_default(context.get(), owner == Side::dialler ? "ssl_client" : "ssl_server");
  X509_STORE_CTX_set_verify_cb(context.get(), transport::check_revocations);
  // Refuses keys and signatures weaker than RSA of 2,048 bits and SHA-2.
  X509_VERIFY_PARAM_set_auth_level(X509_STORE_CTX_get0_param(context.get()), 2);
  if (established) X509_STORE_CTX_set_flags(context.get(), X509_V_FLAG_NO_CHECK_TIME);
  if (X509_verify_cert(context.get()) == 1) return X509_V_OK;
  const int error = X509_STORE_CTX_get_error(context.get());
  return error == X509_V_OK ? X509_V_ERR_UNSPECIFIED : error;
}

bool is_for_servers(X509* certificate) {
  return (X509_get_extension_flags(certificate) & EXFLAG_XKUSAGE) != 0 &&
         (X509_get_extended_key_usage(certificate) & XKU_SSL_SERVER) != 0;
}

/// `type` is GEN_DNS or GEN_URI.
std::vector<std::string> alternative_names(const X509* certificate, int type) {
  std::vector<std::string> names;
  const openssl::Owned<GENERAL_NAMES, GENERAL_NAMES_free> all(static_cast<GENERAL_NAMES*>(
      X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr)));
  for (int i = 0; i < sk_GENERAL_NAME_num(all.get()); ++i) {
    const GENERAL_NAME* name = sk_GENERAL_NAME_value(all.get(), i);
    if (name->type == type) names.push_back(text_of(name->d.ia5));
  }
  return names;
}

}  // namespace

bool is_for_edge(const X509* certificate) {
  constexpr std::string_view scheme = edge_marker.substr(0, edge_marker.find(':') + 1);
  return std::ranges::any_of(alternative_names(certificate, GEN_URI), [&](std::string_view uri) {
    return protocol::equal_ignoring_case(uri.substr(0, scheme.size()), scheme);
  });
}

std::vector<std::string> broker_names(X509* certificate) {
  if (!is_for_servers(certificate) || is_for_edge(certificate)) return {};
  return alternative_names(certificate, GEN_DNS);
}

std::string edge_name(X509* certificate) {
  const bool marked = std::ranges::count(alternative_names(certificate, GEN_URI), edge_marker) > 0;
  return marked && is_for_servers(certificate) ? common_name(certificate) : "";
}

std::string common_name(const X509* certificate) {
  const X509_NAME* subject = X509_get_subject_name(certificate);
  const int at = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
  if (at < 0 || X509_NAME_get_index_by_NID(subject, NID_commonName, at) >= 0) return {};
  return text_of(X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, at)));
}

Trust::Trust(const config::TlsSettings& settings, const std::vector<OwnedCertificate>& own_chain)
    : ca_(load_authorities({"ca", settings.ca})),
      client_ca_(load_authorities({"client_ca", settings.client_ca})),
      brokers_(settings.brokers) {
  if (!settings.crl.empty()) load_revocations({"crl", settings.crl}, own_chain);
  for (const OwnedCertificate& own : own_chain) note_expiry("cert", X509_get0_notAfter(own.get()));
}

void Trust::note_expiry(std::string_view setting, const ASN1_TIME* end) {
  const std::chrono::sys_seconds moment = openssl::moment_of(end);
  auto& earliest = expiries_.try_emplace(std::string(setting), moment).first->second;
  earliest = std::min(earliest, moment);
}

Trust::Store Trust::load_authorities(const PemFile& file) {
  if (file.path.empty()) return nullptr;
  Store store(must(X509_STORE_new()));
  // So that one intermediate can be trusted without all else that its root has signed.
  X509_STORE_set_flags(store.get(), X509_V_FLAG_PARTIAL_CHAIN);
  for (OwnedCertificate& authority : file.certificates()) {
    must(X509_STORE_add_cert(store.get(), authority.get()));
    note_expiry(file.setting, X509_get0_notAfter(authority.get()));
    authorities_.push_back(std::move(authority));
  }
  return store;
}

void Trust::load_revocations(const PemFile& file, const std::vector<OwnedCertificate>& own_chain) {
  for (const OwnedRevocations& list : file.revocation_lists()) {
    const auto signed_it = [&](const OwnedCertificate& authority) {
      return X509_CRL_verify(list.get(), X509_get0_pubkey(authority.get())) == 1;
    };
    if (std::ranges::none_of(authorities_, signed_it) &&
        std::ranges::none_of(own_chain, signed_it)) {
      file.refuse("has a list that no authority in ca, client_ca or cert has signed");
    }
    if (const ASN1_TIME* end = X509_CRL_get0_nextUpdate(list.get())) {
      if (X509_cmp_current_time(end) < 0)
        file.refuse(fmt::format("expired on {}; get a new list", time_text(end)));
      note_expiry(file.setting, end);
    }
    for (X509_STORE* store : {ca_.get(), client_ca_.get()}) {
      if (store == nullptr) continue;
      must(X509_STORE_add_crl(store, list.get()));
      X509_STORE_set_flags(store, X509_V_FLAG_CRL_CHECK | X509_V_FLAG_CRL_CHECK_ALL);
    }
  }
  ERR_clear_error();
}

Verdict Trust::judge(X509* certificate, STACK_OF(X509) * intermediates, Side owner,
                     bool established) const {
  const auto verify = [&](const Store& store) {
    return verify_chain(store.get(), certificate, intermediates, owner, established);
  };
  Verdict verdict{.error = verify(ca_)};
  if (verdict.error == X509_V_OK) {
    verdict.brokers = broker_names(certificate);
    std::erase_if(verdict.brokers, [this](const std::string& name) {
      return brokers_ && std::ranges::count(*brokers_, name) == 0;
    });
  }
  if (owner == Side::listener) return verdict;

  // The list of brokers keeps out a CA's other servers. Those have no marker, so edges need no
  // list.
  if (verdict.error == X509_V_OK) verdict.edge = edge_name(certificate);
  const int as_client = client_ca_ ? verify(client_ca_) : verdict.error;
  if (as_client == X509_V_OK) verdict.user = common_name(certificate);
  // Report the error from the authority that knows the certificate, as it is the more specific.
  if (as_client == X509_V_OK || is_unknown_authority(verdict.error)) verdict.error = as_client;
  return verdict;
}

bool is_unknown_authority(int error) {
  return error == X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY ||
         error == X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT ||
         error == X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN ||
         error == X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT ||
         error == X509_V_ERR_CERT_SIGNATURE_FAILURE;
}

}  // namespace plait::broker::server
