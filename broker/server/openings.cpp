#include "broker/server/openings.hpp"

#include "broker/server/reach.hpp"

namespace plait::broker::server {

using config::Service;

void Openings::accept(Service service, std::unique_ptr<TcpStream> tcp, std::string remote) {
  constexpr std::array dialects{Dialect::native, Dialect::mqtt, Dialect::mqtt_on_web_socket};
  const ConnectionId id = shell_.node.handle_accept(remote, read_clocks(),
                                                    dialects.at(static_cast<std::size_t>(service)));
  shell_.log.write(Severity::debug, fmt::format("{} connected to the {} listener", remote,
                                                config::name_of(service)));
  tcp->watch_peer(shell_.settings.vanished_after);
  const bool encrypted = shell_.settings.encrypts(service);
  if (encrypted || service == Service::http) {
    begin(id, {.remote = std::move(remote), .service = service}, std::move(tcp), encrypted, {});
  } else {
    TcpStream& carrier = *tcp;
    shell_.connections.add(id, shell_.threads.adopt(std::move(tcp), carrier));
  }
}

void Openings::dial(const overlay::Dial& dial) {
  const auto done = [this, id = dial.connection, peer = dial.name](Socket socket,
                                                                   const std::string& failure) {
    dials_.erase(id);
    if (socket.is_open()) {
      begin(id, {}, std::make_unique<TcpStream>(std::move(socket)), shell_.tls.has_value(), peer);
    } else {
      shell_.node.handle_closed(id, failure, read_clocks());
    }
  };
  const auto veto = [this](const asio::ip::address& address) {
    return shell_.tls || shell_.settings.insecure ||
                   reach_of(address.to_string()) == Reach::loopback
               ? ""
               : "the address is off loopback, which takes [tls] or insecure = true";
  };
  (dials_[dial.connection] = std::make_shared<transport::Dialler>(shell_.io, done, veto))
      ->start(dial.address);
}

void Openings::cancel(ConnectionId id) {
  dials_.erase(id);
  openings_.erase(id);
}

void Openings::begin(ConnectionId id, Opening opening, std::unique_ptr<TcpStream> tcp,
                     bool encrypted, std::string peer) {
  opening.tcp = tcp.get();
  opening.encrypted = encrypted;
  if (encrypted) {
    auto tls = std::make_unique<TlsStream>(*shell_.tls, id, std::move(tcp), std::move(peer));
    opening.tls = tls.get();
    opening.stream = std::move(tls);
  } else {
    opening.stream = std::move(tcp);
  }
  openings_.emplace(id, std::move(opening));
  shell_.chores.add([this, id] { proceed(id); });
}

void Openings::await(ConnectionId id, Stream& stream) {
  stream.when_readable([this, id] { shell_.chores.add([this, id] { proceed(id); }); });
}

void Openings::proceed(ConnectionId id) {
  const auto found = openings_.find(id);
  if (found == openings_.end()) return;
  Opening& opening = found->second;
  if (opening.tls != nullptr && !shake_hands(id, opening)) return;
  if (TcpStream* tcp = std::exchange(opening.tcp, nullptr)) {
    opening.tls = nullptr;
    opening.stream = shell_.threads.adopt(std::move(opening.stream), *tcp);
  }
  if (opening.service == Service::http && !read_request(id, opening)) return;
  shell_.connections.add(id, std::move(opening.stream));
  shell_.connections.want_output(id);
  if (opening.remote.empty()) shell_.node.handle_connected(id, read_clocks());
  openings_.erase(found);
}

bool Openings::shake_hands(ConnectionId id, Opening& opening) {
  if (const std::string failure = opening.tls->shake_hands(); !failure.empty()) {
    const std::string reason = "the TLS handshake failed: " + failure;
    // The node reports its own dials, and a probe of the port is no news.
    if (!opening.remote.empty() && failure != closed_by_other_end) complain(opening, reason);
    finish(id, reason);
    return false;
  }
  if (!opening.tls->established()) {
    await(id, *opening.stream);
    return false;
  }
  if (const Verdict* proof = opening.tls->proof()) {
    shell_.node.handle_certificate(
        id, {.user = proof->user, .brokers = proof->brokers, .edge = proof->edge});
  }
  return true;
}

bool Openings::read_request(ConnectionId id, Opening& opening) {
  std::array<char, 4 * KiB> piece{};
  const Transfer got = opening.stream->read(piece);
  opening.request.append(piece.data(), got.size);
  const config::Access& access = shell_.settings.node.access;
  const web::Site site{
      shell_.io,
      shell_.chores,
      {shell_.settings.origins, !access.enforced() || access.anonymous, shell_.node.unreadiness()}};
  const std::optional<web::Outcome> outcome =
      web::serve_request(site, opening.request, opening.encrypted, opening.stream);
  if (outcome && outcome->call) shell_.node.handle_call(id, *outcome->call, read_clocks());
  if (outcome && outcome->answer.empty()) return true;
  if (outcome) {
    if (!outcome->complaint.empty()) complain(opening, outcome->complaint);
    finish(id, "its HTTP request was answered", outcome->answer);
  } else if (got.ended.empty()) {
    await(id, *opening.stream);
  } else {
    finish(id, got.ended);
  }
  return false;
}

void Openings::complain(const Opening& opening, std::string_view cause) const {
  shell_.log.refusal(fmt::format("refused {} at the {} listener: {}", opening.remote,
                                 config::name_of(opening.service), cause),
                     read_clocks().steady);
}

void Openings::finish(ConnectionId id, std::string_view reason, ByteView answer) {
  shell_.connections.add(id, std::move(openings_.extract(id).mapped().stream));
  shell_.connections.close(id, answer);
  shell_.node.handle_closed(id, reason, read_clocks());
}

}  // namespace plait::broker::server
