// The server's end of a WebSocket (RFC 6455) as a Stream: the payloads of binary frames, joined.
#pragma once

#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/websocket/stream.hpp>

#include "broker/server/web/carrier.hpp"

namespace plait::broker::web {

using Header = beast::http::request<beast::http::empty_body>;

class WebSocket final : public server::Stream {
 public:
  /// Answers `request`, which asks for the upgrade.
  WebSocket(Carrier carrier, const Header& request, const std::string& subprotocol);

  server::Transfer read(std::span<char> into) override;
  server::Transfer write(ByteView bytes) override;
  void end_output() override;
  void when_readable(std::function<void()> ready) override;
  void when_writable(std::function<void()> ready) override;
  [[nodiscard]] std::string source() const override { return below().source(); }
  [[nodiscard]] bool hung_up() override { return below().hung_up(); }
  void stop_watching() override { below().stop_watching(); }
  [[nodiscard]] server::Underlay underlay() override { return below().underlay(); }

 private:
  [[nodiscard]] server::Stream& below() const { return socket_.next_layer().stream(); }
  /// A handler that ends the stream on an error, and otherwise calls `then` with the size.
  auto step(void (WebSocket::*then)(std::size_t));
  void opened(std::size_t size);
  void received(std::size_t size);
  void sent(std::size_t size);
  void receive();
  void close(beast::websocket::close_code code);
  /// Posts the callbacks whose wait is over.
  void notify();

  beast::websocket::stream<Carrier, /*deflateSupported=*/false> socket_;
  /// Expires with this object, for the handlers that outlive it.
  std::shared_ptr<WebSocket*> self_ = std::make_shared<WebSocket*>(this);
  std::array<char, 1536> piece_{};
  Bytes input_;
  Bytes output_;
  std::string ended_;
  std::function<void()> readable_;
  std::function<void()> writable_;
  /// Both are true while the upgrade is being answered.
  bool receiving_ = true;
  bool sending_ = true;
  bool output_ended_ = false;
  bool closed_ = false;
};

}  // namespace plait::broker::web
