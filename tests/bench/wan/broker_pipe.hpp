// A Pipe through Plait or NATS: a client of the first site's server, and one of the last site's.
#pragma once

#include <filesystem>

#include "peers/connection.hpp"
#include "wan/pipe.hpp"

namespace plait::wan_bench {

class BrokerPipe final : public Pipe {
 public:
  struct Server {
    /// For a lab::wan::Visit.
    std::filesystem::path network;
    std::uint16_t port = 0;
  };

  /// Returns once the subscriber's server has confirmed the subscription. Plait's clients use TLS.
  BrokerPipe(peers::Side side, std::string_view topic, const Server& first, const Server& last);

  bool publish(ByteView payload) override;
  void exchange(const OnMessage& on_message) override;
  [[nodiscard]] std::vector<pollfd> sockets() const override;

 private:
  std::string topic_;
  peers::Connection publisher_;
  peers::Connection subscriber_;
};

}  // namespace plait::wan_bench
