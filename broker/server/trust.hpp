// A broker's trust store: its certificate authorities and their revocation lists, and what a
// certificate that they vouch for proves about its owner.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "broker/server/pem.hpp"
#include "config/node_options.hpp"
#include "config/security.hpp"

namespace plait::broker::server {

/// The part that one end has in a TLS handshake.
enum class Side : std::uint8_t { dialler, listener };

struct Verdict {
  /// X509_V_OK, or why the certificate proves nothing.
  int error = X509_V_OK;
  std::string user;
  std::vector<std::string> brokers;
  std::string edge;
};

/// Whether it has a URI of the edge marker's scheme. A misspelt marker counts, so that the slip
/// does not give an edge the rights of the core.
bool is_for_edge(const X509* certificate);
/// The DNS alternative names as they are spelled, if the certificate is explicitly for servers and
/// not for an edge.
std::vector<std::string> broker_names(X509* certificate);
/// The common name, if the certificate is explicitly for servers and has the edge marker.
std::string edge_name(X509* certificate);
/// Empty unless the subject has exactly one common name.
std::string common_name(const X509* certificate);

/// Whether a verdict's error means that no trusted authority signed the certificate.
bool is_unknown_authority(int error);

class Trust {
 public:
  /// An authority in `own_chain` may have signed a revocation list. Throws InputError.
  Trust(const config::TlsSettings& settings, const std::vector<OwnedCertificate>& own_chain);

  /// A connection that is `established` outlives the dates of its certificate.
  [[nodiscard]] Verdict judge(X509* certificate, STACK_OF(X509) * intermediates, Side owner,
                              bool established) const;
  [[nodiscard]] const std::vector<OwnedCertificate>& authorities() const { return authorities_; }
  /// The earliest expiry in each file, that of `own_chain` included.
  [[nodiscard]] const config::Expiries& expiries() const { return expiries_; }

 private:
  using Store = openssl::Owned<X509_STORE, X509_STORE_free>;

  Store load_authorities(const PemFile& file);
  void load_revocations(const PemFile& file, const std::vector<OwnedCertificate>& own_chain);
  void note_expiry(std::string_view setting, const ASN1_TIME* end);

  config::Expiries expiries_;
  std::vector<OwnedCertificate> authorities_;
  /// Each is null if its file is not set.
  Store ca_;
  Store client_ca_;
  std::optional<std::vector<std::string>> brokers_;
};

}  // namespace plait::broker::server
