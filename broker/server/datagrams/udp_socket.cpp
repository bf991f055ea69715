#include "broker/server/datagrams/udp_socket.hpp"

#include <netinet/in.h>
#include <sys/socket.h>

#include "broker/server/clock.hpp"

namespace plait::broker::server {
namespace {

using asio::ip::udp;

/// The kernel grants no more than net.core.rmem_max and wmem_max.
constexpr int socket_buffer_size = 4 * MiB;

/// Room for the ancillary data of one datagram: see cmsg(3).
struct alignas(cmsghdr) Ancillary {
  std::array<char, CMSG_SPACE(sizeof(timespec)) + CMSG_SPACE(sizeof(in6_pktinfo))> bytes;
};

template <class Value>
Value value_of(cmsghdr* item) {
  Value value;
  std::memcpy(&value, CMSG_DATA(item), sizeof value);
  return value;
}

/// Returns the kernel's receive time, and notes the address at which the datagram arrived.
WallTime read_ancillary(msghdr& message, asio::ip::address& local) {
  WallTime stamp;
  for (cmsghdr* item = CMSG_FIRSTHDR(&message); item != nullptr;
       item = CMSG_NXTHDR(&message, item)) {
    if (item->cmsg_level == SOL_SOCKET && item->cmsg_type == SCM_TIMESTAMPNS) {
      const auto time = value_of<timespec>(item);
      stamp = WallTime(std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec));
    } else if (item->cmsg_level == IPPROTO_IP && item->cmsg_type == IP_PKTINFO) {
      local = asio::ip::address_v4(ntohl(value_of<in_pktinfo>(item).ipi_spec_dst.s_addr));
    } else if (item->cmsg_level == IPPROTO_IPV6 && item->cmsg_type == IPV6_PKTINFO) {
      local = asio::ip::address_v6(
          std::bit_cast<asio::ip::address_v6::bytes_type>(value_of<in6_pktinfo>(item).ipi6_addr));
    }
  }
  return stamp;
}

template <class Value>
void attach(msghdr& message, Ancillary& room, int level, int type, const Value& value) {
  room = {};
  message.msg_control = room.bytes.data();
  message.msg_controllen = CMSG_SPACE(sizeof value);
  cmsghdr* item = CMSG_FIRSTHDR(&message);
  item->cmsg_level = level;
  item->cmsg_type = type;
  item->cmsg_len = CMSG_LEN(sizeof value);
  std::memcpy(CMSG_DATA(item), &value, sizeof value);
}

void address_to(msghdr& message, Ancillary& room, const UdpPath& path) {
  message.msg_name = const_cast<sockaddr*>(path.remote.data());
  message.msg_namelen = static_cast<socklen_t>(path.remote.size());
  if (path.local.is_v4()) {
    attach(message, room, IPPROTO_IP, IP_PKTINFO,
           in_pktinfo{.ipi_spec_dst = {htonl(path.local.to_v4().to_uint())}});
  } else {
    attach(message, room, IPPROTO_IPV6, IPV6_PKTINFO,
           in6_pktinfo{.ipi6_addr = std::bit_cast<in6_addr>(path.local.to_v6().to_bytes())});
  }
}

}  // namespace

UdpSocket::UdpSocket(asio::io_context& io, const udp& family, bool connected)
    : socket_(io, family), connected_(connected), clock_(read_clocks()) {
  set_option(SOL_SOCKET, SO_RCVBUF, socket_buffer_size);
  set_option(SOL_SOCKET, SO_SNDBUF, socket_buffer_size);
  set_option(SOL_SOCKET, SO_TIMESTAMPNS, 1);
  // Never fragment, and ignore what ICMP says of the path's MTU. An IPv6 socket carries IPv4 too.
  set_option(IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_PROBE);
  if (family == udp::v6()) set_option(IPPROTO_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_PROBE);
}

UdpSocket UdpSocket::bound_to(asio::io_context& io, const udp::endpoint& local) {
  UdpSocket bound(io, local.protocol(), false);
  if (local.address().is_v4()) {
    bound.set_option(IPPROTO_IP, IP_PKTINFO, 1);
  } else {
    bound.set_option(IPPROTO_IPV6, IPV6_RECVPKTINFO, 1);
  }
  bound.socket_.bind(local);
  return bound;
}

UdpSocket UdpSocket::connected_to(asio::io_context& io, const udp::endpoint& remote) {
  UdpSocket connected(io, remote.protocol(), true);
  connected.socket_.connect(remote);
  return connected;
}

void UdpSocket::set_option(int level, int name, int value) {
  if (::setsockopt(socket_.native_handle(), level, name, &value, sizeof value) != 0)
    throw boost::system::system_error(errno, boost::system::system_category());
}

bool UdpSocket::receive(Inbox& inbox) {
  std::array<mmsghdr, datagram_batch> messages;
  std::array<iovec, datagram_batch> pieces;
  std::array<sockaddr_in6, datagram_batch> senders;
  std::array<Ancillary, datagram_batch> ancillaries;
  for (std::size_t i = 0; i < datagram_batch; ++i) {
    pieces[i] = {&inbox.buffer[i * protocol::max_datagram_size], protocol::max_datagram_size};
    messages[i].msg_hdr = {.msg_name = &senders[i],
                           .msg_namelen = sizeof senders[i],
                           .msg_iov = &pieces[i],
                           .msg_iovlen = 1,
                           .msg_control = &ancillaries[i],
                           .msg_controllen = sizeof ancillaries[i]};
  }
  const Now start = read_clocks();
  const int count =
      ::recvmmsg(socket_.native_handle(), messages.data(), datagram_batch, MSG_DONTWAIT, nullptr);
  // A call that fails has reported an ICMP message, behind which datagrams may wait.
  const bool more = count < 0 ? errno != EAGAIN : std::cmp_equal(count, datagram_batch);
  inbox.now = read_clocks();
  inbox.datagrams.clear();
  for (int i = 0; i < count; ++i) {
    msghdr& message = messages[i].msg_hdr;
    if ((message.msg_flags & MSG_TRUNC) != 0) continue;
    Incoming& datagram = inbox.datagrams.emplace_back();
    std::memcpy(datagram.path.remote.data(), &senders[i], message.msg_namelen);
    datagram.bytes = {static_cast<const char*>(pieces[i].iov_base), messages[i].msg_len};
    datagram.arrived = clock_.arrival(read_ancillary(message, datagram.path.local), inbox.now);
  }
  if (!more) clock_ = ArrivalClock(start);
  return more;
}

void UdpSocket::send(std::span<const Outgoing> datagrams) {
  for (std::size_t at = 0; at < datagrams.size(); at += datagram_batch)
    send_batch(datagrams.subspan(at, std::min(datagram_batch, datagrams.size() - at)));
}

void UdpSocket::send_batch(std::span<const Outgoing> datagrams) {
  std::array<mmsghdr, datagram_batch> messages;
  std::array<iovec, datagram_batch> pieces;
  std::array<Ancillary, datagram_batch> ancillaries;
  for (std::size_t i = 0; i < datagrams.size(); ++i) {
    pieces[i] = {const_cast<char*>(datagrams[i].bytes.data()), datagrams[i].bytes.size()};
    messages[i].msg_hdr = {.msg_iov = &pieces[i], .msg_iovlen = 1};
    if (!connected_) address_to(messages[i].msg_hdr, ancillaries[i], datagrams[i].path);
  }
  // An error may be about an earlier datagram (udp(7)), so each gets a second try.
  bool failed_once = false;
  for (std::size_t at = 0; at < datagrams.size();) {
    const int sent = ::sendmmsg(socket_.native_handle(), &messages[at],
                                static_cast<unsigned>(datagrams.size() - at), MSG_DONTWAIT);
    if (sent < 0 && errno == EAGAIN) return;
    failed_once = sent < 0 && !failed_once;
    if (!failed_once) at += std::max(sent, 1);
  }
}

void UdpSocket::when_readable(std::function<void()> ready) {
  socket_.async_wait(udp::socket::wait_read,
                     [ready = std::move(ready)](const boost::system::error_code& error) {
                       if (error != asio::error::operation_aborted) ready();
                     });
}

}  // namespace plait::broker::server
