#include "broker/net/dialler.hpp"

#include <boost/asio/post.hpp>

#include "protocol/time.hpp"

namespace plait::broker::net {
namespace {

using asio::ip::tcp;
using boost::system::error_code;

/// For each address of a name but the last, whose time is the node's to limit.
constexpr Duration address_patience = 2s;

}  // namespace

Dialler::Dialler(asio::io_context& io, Reach furthest, Done done)
    : resolver_(io), socket_(io), patience_(io), furthest_(furthest), done_(std::move(done)) {}

template <class Handler>
auto Dialler::while_alive(Handler handler) {
  return [weak = weak_from_this(), handler](const auto&... results) {
    if (const auto alive = weak.lock()) handler(results...);
  };
}

void Dialler::start(const protocol::Address& address) {
  // Names share one resolver thread, where a number need not queue behind a slow one.
  error_code not_a_number;
  if (const auto number = asio::ip::make_address(address.host, not_a_number); !not_a_number) {
    endpoints_.emplace_back(number, address.port);
    try_first();
    return;
  }
  resolver_.async_resolve(
      address.host, std::to_string(address.port), tcp::resolver::numeric_service,
      while_alive([this](const error_code& error, const tcp::resolver::results_type& found) {
        if (error) {
          done_(nullptr, error.message());
          return;
        }
        endpoints_.assign(found.begin(), found.end());
        try_first();
      }));
}

void Dialler::try_first() {
  std::erase_if(endpoints_, [this](const tcp::endpoint& endpoint) {
    return reach_of(endpoint.address().to_string()) > furthest_;
  });
  if (!endpoints_.empty()) {
    try_next();
    return;
  }
  asio::post(socket_.get_executor(), while_alive([this] {
               done_(nullptr, "the address is off loopback, which takes [tls] or insecure = true");
             }));
}

void Dialler::try_next() {
  socket_.async_connect(endpoints_.at(tried_++), while_alive([this](const error_code& error) {
                          if (!error && socket_.is_open()) {
                            done_(std::make_unique<TcpStream>(std::move(socket_)), {});
                          } else if (tried_ == endpoints_.size()) {
                            done_(nullptr, error.message());
                          } else {
                            socket_.close();
                            try_next();
                          }
                        }));
  if (tried_ == endpoints_.size()) return;
  patience_.expires_after(address_patience);
  patience_.async_wait(while_alive([this, attempt = tried_](const error_code& error) {
    if (!error && attempt == tried_) socket_.close();
  }));
}

}  // namespace plait::broker::net
