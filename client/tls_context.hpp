// What a client trusts and what it shows in TLS handshakes.
#pragma once

#include <memory>

#include <openssl/types.h>
#include <plait/client.hpp>

namespace plait::client {

using TlsContext = std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)>;

/// Reads the files. Throws InputError.
TlsContext make_tls_context(const TlsOptions& options);

/// OpenSSL's words for one of its error codes.
std::string tls_reason(unsigned long code);

}  // namespace plait::client
