#include "broker/server/datagrams/dtls.hpp"

#include <boost/endian/conversion.hpp>

namespace plait::broker::server {
namespace {

static_assert(sizeof(ChannelId) + Dtls::overhead + protocol::max_packet_size ==
              protocol::max_datagram_size);

/// A record's header (RFC 6347, 4.1) begins so for application data of DTLS 1.2 in epoch 1.
constexpr ByteView data_record_prefix("\x17\xfe\xfd\x00\x01", 5);
constexpr std::size_t sequence_offset = 5;
constexpr std::size_t length_offset = 11;

/// The number of a datagram that is exactly one record of application data. OpenSSL gets no other:
/// it drops a record whose tag is wrong, but it would parse on after the first, and so return a
/// packet that this number is not of.
std::optional<std::uint64_t> data_sequence(ByteView record) {
  if (record.size() <= Dtls::overhead ||
      record.size() > Dtls::overhead + protocol::max_packet_size ||
      !record.starts_with(data_record_prefix))
    return std::nullopt;
  const auto* header = reinterpret_cast<const unsigned char*>(record.data());
  if (boost::endian::load_big_u16(header + length_offset) != record.size() - DTLS1_RT_HEADER_LENGTH)
    return std::nullopt;
  return boost::endian::load_big_u48(header + sequence_offset);
}

}  // namespace

SSL_CTX* Dtls::shared_context() {
  static const auto shared = [] {
    openssl::Owned<SSL_CTX, SSL_CTX_free> owned(openssl::must(SSL_CTX_new(DTLS_method())));
    SSL_CTX* context = owned.get();
    openssl::must(SSL_CTX_set_min_proto_version(context, DTLS1_2_VERSION));
    openssl::must(SSL_CTX_set_max_proto_version(context, DTLS1_2_VERSION));
    // A higher level asks for a key exchange, which the link's own handshake has already made.
    SSL_CTX_set_security_level(context, 2);
    openssl::must(SSL_CTX_set_cipher_list(context, "PSK-CHACHA20-POLY1305"));
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET | SSL_OP_NO_QUERY_MTU);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_psk_client_callback(
        context, [](SSL* ssl, const char* /*hint*/, char* identity, unsigned /*most*/,
                    unsigned char* key, unsigned room) {
          *identity = '\0';
          return copy_key(ssl, key, room);
        });
    SSL_CTX_set_psk_server_callback(
        context, [](SSL* ssl, const char* /*identity*/, unsigned char* key, unsigned room) {
          return copy_key(ssl, key, room);
        });
    return owned;
  }();
  return shared.get();
}

unsigned Dtls::copy_key(SSL* ssl, unsigned char* into, unsigned room) {
  const Key& key = *static_cast<const Key*>(SSL_get_ex_data(ssl, 0));
  if (room < key.size()) return 0;
  std::memcpy(into, key.data(), key.size());
  return static_cast<unsigned>(key.size());
}

Dtls::Dtls(const Key& key, bool dials) : key_(key), ssl_(openssl::must(SSL_new(shared_context()))) {
  SSL* ssl = ssl_.get();
  openssl::must(SSL_set_ex_data(ssl, 0, &key_));
  SSL_set0_rbio(ssl, openssl::must(BIO_new(BIO_s_mem())));
  SSL_set0_wbio(ssl, openssl::must(BIO_new(BIO_s_mem())));
  openssl::must(SSL_set_mtu(ssl, protocol::max_packet_size));
  // The caller repeats flights, so OpenSSL's own timer is as long as can be: over an hour.
  DTLS_set_timer_cb(ssl, [](SSL*, unsigned) { return std::numeric_limits<unsigned>::max(); });
  if (dials) {
    SSL_set_connect_state(ssl);
  } else {
    SSL_set_accept_state(ssl);
  }
}

Bytes Dtls::shake_hands(ByteView flight) {
  // If its timer has run out all the same, OpenSSL would put its last flight in front of the next.
  if (DTLSv1_handle_timeout(ssl_.get()) > 0) BIO_reset(SSL_get_wbio(ssl_.get()));
  BIO_write(SSL_get_rbio(ssl_.get()), flight.data(), static_cast<int>(flight.size()));
  established_ = SSL_do_handshake(ssl_.get()) == 1;
  ERR_clear_error();
  Bytes answer;
  take_output(answer);
  return answer;
}

void Dtls::seal(ByteView packet, Bytes& out) {
  SSL_write(ssl_.get(), packet.data(), static_cast<int>(packet.size()));
  take_output(out);
}

std::optional<Dtls::Opened> Dtls::open(ByteView record) {
  const std::optional<std::uint64_t> sequence = data_sequence(record);
  if (!established_ || !sequence) return std::nullopt;
  BIO_write(SSL_get_rbio(ssl_.get()), record.data(), static_cast<int>(record.size()));
  std::size_t size = 0;
  if (SSL_read_ex(ssl_.get(), packet_.data(), packet_.size(), &size) != 1) return std::nullopt;
  return Opened{*sequence, {packet_.data(), size}};
}

void Dtls::take_output(Bytes& out) {
  BIO* output = SSL_get_wbio(ssl_.get());
  const std::size_t size = BIO_ctrl_pending(output);
  out.resize(out.size() + size);
  BIO_read(output, out.data() + out.size() - size, static_cast<int>(size));
}

}  // namespace plait::broker::server
