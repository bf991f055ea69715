#include "broker/server/security/certificates.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>

#include "broker/server/security/openssl.hpp"
#include "protocol/base/errors.hpp"
#include "protocol/base/text.hpp"
#include "transport/revocation.hpp"

namespace plait::broker {
namespace {

using openssl::must;
using openssl::Owned;
using Bio = Owned<BIO, BIO_free>;
using Certificate = Owned<X509, X509_free>;
using PrivateKey = Owned<EVP_PKEY, EVP_PKEY_free>;
using RevocationList = Owned<X509_CRL, X509_CRL_free>;
using Asn1String = Owned<ASN1_STRING, ASN1_STRING_free>;
using AlternativeNames = Owned<GENERAL_NAMES, GENERAL_NAMES_free>;
using Extension = Owned<X509_EXTENSION, X509_EXTENSION_free>;

[[noreturn]] void refuse_pem(const std::string& cause) {
  ERR_clear_error();
  throw protocol::InputError(cause);
}

template <class Pointer>
Pointer from_pem(std::string_view text, auto read, std::string_view complaint) {
  const Bio source(
      must(BIO_new_mem_buf(text.empty() ? "" : text.data(), static_cast<int>(text.size()))));
  // Given no passphrase at all, OpenSSL would ask for one on the terminal.
  char no_passphrase[] = "";
  Pointer object(read(source.get(), nullptr, nullptr, no_passphrase));
  if (!object) refuse_pem(std::string(complaint));
  return object;
}

Certificate certificate_from_pem(std::string_view text) {
  return from_pem<Certificate>(text, PEM_read_bio_X509, "the certificate is not in PEM form");
}

std::string to_pem(auto write, auto... arguments) {
  const Bio sink(must(BIO_new(BIO_s_mem())));
  must(write(sink.get(), arguments...));
  char* text = nullptr;
  const long size = BIO_get_mem_data(sink.get(), &text);
  return {text, static_cast<std::size_t>(size)};
}

Asn1String asn1_time(std::chrono::sys_seconds time) {
  return Asn1String(must(ASN1_TIME_set(nullptr, time.time_since_epoch().count())));
}

struct Signer {
  Certificate certificate;
  PrivateKey key;
};

Signer load_signer(const KeyedCertificate& authority) {
  Signer signer{from_pem<Certificate>(authority.certificate, PEM_read_bio_X509,
                                      "the CA's certificate is not in PEM form"),
                from_pem<PrivateKey>(authority.key, PEM_read_bio_PrivateKey,
                                     "the CA's key is not in PEM form, or has a passphrase")};
  if (X509_check_private_key(signer.certificate.get(), signer.key.get()) != 1) {
    refuse_pem("the CA's key does not belong to its certificate");
  }
  return signer;
}

Extension extension(X509* issuer, X509* subject, int kind, const char* value) {
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, subject, nullptr, nullptr, 0);
  return Extension(must(X509V3_EXT_conf_nid(nullptr, &context, kind, value)));
}

/// A new key, and its certificate until that is signed.
class Draft {
 public:
  Draft(std::string_view common_name, Validity validity) {
    X509* const made = certificate_.get();
    must(X509_set_version(made, X509_VERSION_3));
    const Owned<BIGNUM, BN_free> serial(must(BN_new()));
    must(BN_rand(serial.get(), transport::recorded_serial_bits, BN_RAND_TOP_ONE,
                 BN_RAND_BOTTOM_ANY));
    must(BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(made)));
    must(X509_set1_notBefore(made, asn1_time(validity.start).get()));
    must(X509_set1_notAfter(made, asn1_time(validity.end).get()));
    must(X509_set_pubkey(made, key_.get()));
    // Naming the string's type lifts OpenSSL's limit of 64 characters.
    must(X509_NAME_add_entry_by_NID(X509_get_subject_name(made), NID_commonName, V_ASN1_UTF8STRING,
                                    reinterpret_cast<const unsigned char*>(common_name.data()),
                                    static_cast<int>(common_name.size()), -1, 0));
    add(NID_subject_key_identifier, "hash");
  }

  void add(int kind, const char* value) { add(kind, value, certificate_.get()); }

  void add(GENERAL_NAMES* names) {
    must(X509_add1_ext_i2d(certificate_.get(), NID_subject_alt_name, names, 0, 0) == 1);
  }

  KeyedCertificate sign_itself() { return sign(certificate_.get(), key_.get()); }

  KeyedCertificate issue(const KeyedCertificate& authority, const char* purposes) {
    const Signer signer = load_signer(authority);
    add(NID_basic_constraints, "critical,CA:FALSE");
    add(NID_key_usage, "critical,digitalSignature");
    add(NID_ext_key_usage, purposes);
    return sign(signer.certificate.get(), signer.key.get());
  }

 private:
  void add(int kind, const char* value, X509* issuer) {
    must(X509_add_ext(certificate_.get(), extension(issuer, certificate_.get(), kind, value).get(),
                      -1));
  }

  KeyedCertificate sign(X509* issuer, EVP_PKEY* issuer_key) {
    must(X509_set_issuer_name(certificate_.get(), X509_get_subject_name(issuer)));
    add(NID_authority_key_identifier, "keyid,issuer", issuer);
    must(X509_sign(certificate_.get(), issuer_key, EVP_sha256()));
    return {to_pem(PEM_write_bio_X509, certificate_.get()),
            to_pem(PEM_write_bio_PrivateKey, key_.get(), nullptr, nullptr, 0, nullptr, nullptr)};
  }

  Certificate certificate_{must(X509_new())};
  PrivateKey key_{must(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"))};
};

void add_alternative_name(GENERAL_NAMES* names, int type, const std::string& text) {
  must(sk_GENERAL_NAME_push(
      names, must(a2i_GENERAL_NAME(nullptr, nullptr, nullptr, type, text.c_str(), 0))));
}

bool is_ip_address(const std::string& host) {
  return Asn1String(a2i_IPADDRESS(host.c_str())) != nullptr;
}

void check_host_name(const std::string& host) {
  constexpr std::string_view allowed =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.";
  if (host.empty() || host.size() > 253 || host.find_first_not_of(allowed) != std::string::npos) {
    throw protocol::InputError(fmt::format(
        "{} is not a host name or an address; give it with no port, brackets or wildcard",
        protocol::quote(host)));
  }
}

AlternativeNames server_names(std::string_view name, std::span<const std::string> hosts) {
  AlternativeNames names(must(GENERAL_NAMES_new()));
  add_alternative_name(names.get(), GEN_DNS, std::string(name));
  for (const std::string& host : std::set(hosts.begin(), hosts.end())) {
    if (is_ip_address(host)) {
      add_alternative_name(names.get(), GEN_IPADD, host);
    } else if (host != name) {
      check_host_name(host);
      add_alternative_name(names.get(), GEN_DNS, host);
    }
  }
  return names;
}

KeyedCertificate issue_to_server(const KeyedCertificate& authority, std::string_view name,
                                 const AlternativeNames& names, Validity validity) {
  Draft draft(name, validity);
  draft.add(names.get());
  return draft.issue(authority, "serverAuth,clientAuth");
}

void revoke_in(X509_CRL* list, ASN1_INTEGER* serial, ASN1_TIME* when) {
  if (X509_CRL_get0_by_serial(list, nullptr, serial) != 0) return;
  Owned<X509_REVOKED, X509_REVOKED_free> entry(must(X509_REVOKED_new()));
  must(X509_REVOKED_set_serialNumber(entry.get(), serial));
  must(X509_REVOKED_set_revocationDate(entry.get(), when));
  must(X509_CRL_add0_revoked(list, entry.release()));
}

void copy_revocations(X509_CRL* list, const Signer& signer, std::string_view pem) {
  const auto earlier = from_pem<RevocationList>(pem, PEM_read_bio_X509_CRL,
                                                "the revocation list is not in PEM form");
  if (X509_CRL_verify(earlier.get(), signer.key.get()) != 1) {
    refuse_pem("the revocation list was not issued by this CA");
  }
  const auto* const entries = X509_CRL_get_REVOKED(earlier.get());
  for (int i = 0; i < sk_X509_REVOKED_num(entries); ++i) {
    must(X509_CRL_add0_revoked(list, must(X509_REVOKED_dup(sk_X509_REVOKED_value(entries, i)))));
  }
}

}  // namespace

KeyedCertificate make_authority(Validity validity) {
  // Two authorities of one name would be mistaken for each other in a bundle of both.
  std::uint32_t tag = 0;
  must(RAND_bytes(reinterpret_cast<unsigned char*>(&tag), sizeof tag) == 1);
  Draft draft(fmt::format("Plait CA {:08x}", tag), validity);
  draft.add(NID_basic_constraints, "critical,CA:TRUE,pathlen:0");
  draft.add(NID_key_usage, "critical,keyCertSign,cRLSign");
  return draft.sign_itself();
}

KeyedCertificate make_broker_certificate(const KeyedCertificate& authority, std::string_view name,
                                         std::span<const std::string> hosts, Validity validity) {
  return issue_to_server(authority, name, server_names(name, hosts), validity);
}

KeyedCertificate make_edge_certificate(const KeyedCertificate& authority, std::string_view name,
                                       std::span<const std::string> hosts, Validity validity) {
  const AlternativeNames names = server_names(name, hosts);
  add_alternative_name(names.get(), GEN_URI, std::string(edge_marker));
  return issue_to_server(authority, name, names, validity);
}

KeyedCertificate make_client_certificate(const KeyedCertificate& authority, std::string_view user,
                                         Validity validity) {
  return Draft(user, validity).issue(authority, "clientAuth");
}

std::string make_revocation_list(const KeyedCertificate& authority,
                                 std::span<const std::string> revoked, Validity validity,
                                 std::string_view earlier, std::string_view subject) {
  const Signer signer = load_signer(authority);
  const RevocationList list(must(X509_CRL_new()));
  const Asn1String start = asn1_time(validity.start);
  must(X509_CRL_set_version(list.get(), X509_CRL_VERSION_2));
  must(X509_CRL_set_issuer_name(list.get(), X509_get_subject_name(signer.certificate.get())));
  must(X509_CRL_set1_lastUpdate(list.get(), start.get()));
  must(X509_CRL_set1_nextUpdate(list.get(), asn1_time(validity.end).get()));
  if (!earlier.empty()) copy_revocations(list.get(), signer, earlier);
  for (const std::string& pem : revoked) {
    const Certificate certificate = certificate_from_pem(pem);
    if (X509_verify(certificate.get(), signer.key.get()) != 1) {
      refuse_pem("the certificate was not issued by this CA");
    }
    revoke_in(list.get(), X509_get_serialNumber(certificate.get()), start.get());
  }
  if (!subject.empty())
    revoke_in(list.get(), transport::serial_for_name(subject).get(), start.get());

  // Entries are never removed, so their count serves as the CRL number, which has to grow.
  const Asn1String number(must(ASN1_INTEGER_new()));
  must(ASN1_INTEGER_set(number.get(),
                        std::max(0, sk_X509_REVOKED_num(X509_CRL_get_REVOKED(list.get())))));
  must(X509_CRL_add1_ext_i2d(list.get(), NID_crl_number, number.get(), 0, 0) == 1);
  const Extension key_id =
      extension(signer.certificate.get(), nullptr, NID_authority_key_identifier, "keyid,issuer");
  must(X509_CRL_add_ext(list.get(), key_id.get(), -1));
  must(X509_CRL_sort(list.get()));
  must(X509_CRL_sign(list.get(), signer.key.get(), EVP_sha256()));
  return to_pem(PEM_write_bio_X509_CRL, list.get());
}

bool is_issued_by(const KeyedCertificate& authority, std::string_view certificate) {
  const Signer signer = load_signer(authority);
  try {
    const bool issued = X509_verify(certificate_from_pem(certificate).get(), signer.key.get()) == 1;
    ERR_clear_error();
    return issued;
  } catch (const protocol::InputError&) {
    return false;
  }
}

Validity validity_of(std::string_view certificate) {
  const Certificate read = certificate_from_pem(certificate);
  return {openssl::moment_of(X509_get0_notBefore(read.get())),
          openssl::moment_of(X509_get0_notAfter(read.get()))};
}

}  // namespace plait::broker
