// Making the X.509 certificates and revocation lists (RFC 5280) of a private authority. Everything
// goes in and out as PEM text, and every key is a new one on the curve P-256. What is wrong with an
// argument is thrown as an InputError.
#pragma once

#include <chrono>
#include <span>
#include <string>
#include <string_view>

namespace plait::broker {

/// The alternative name, a URI, that makes a certificate an edge's.
inline constexpr std::string_view edge_marker = "plait:edge";

struct KeyedCertificate {
  std::string certificate;
  std::string key;
};

struct Validity {
  std::chrono::sys_seconds start;
  std::chrono::sys_seconds end;
};

KeyedCertificate make_authority(Validity validity);

/// For both ends of a link and for serving clients. `name` and `hosts`, which are host names or
/// addresses, all become alternative names, so its owner can link under any of them.
KeyedCertificate make_broker_certificate(const KeyedCertificate& authority, std::string_view name,
                                         std::span<const std::string> hosts, Validity validity);

/// The same, with `edge_marker` too, so its owner can link only as the edge `name`.
KeyedCertificate make_edge_certificate(const KeyedCertificate& authority, std::string_view name,
                                       std::span<const std::string> hosts, Validity validity);

/// Has `user` as its common name and no alternative name, so it cannot stand for a broker.
KeyedCertificate make_client_certificate(const KeyedCertificate& authority, std::string_view user,
                                         Validity validity);

/// Revokes the certificates in `revoked`, whatever the list `earlier` revokes, and those of the
/// user or broker `subject` that are not on record (see transport/revocation.hpp).
std::string make_revocation_list(const KeyedCertificate& authority,
                                 std::span<const std::string> revoked, Validity validity,
                                 std::string_view earlier = {}, std::string_view subject = {});

/// False also for a text that is no certificate.
bool is_issued_by(const KeyedCertificate& authority, std::string_view certificate);

Validity validity_of(std::string_view certificate);

}  // namespace plait::broker
