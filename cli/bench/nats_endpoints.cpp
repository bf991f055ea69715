// A benchmark's publishers and subscribers at a NATS server.
#include "cli/bench/nats_connection.hpp"

namespace plait::cli {
namespace {

class NatsSender final : public BenchSender {
 public:
  NatsSender(std::uint16_t port, std::string subject)
      : connection_(port, ""), subject_(std::move(subject)) {}

  void send(std::string_view payload) override {
    put_nats_message(pending_, subject_, payload);
    if (pending_.size() >= 64 * KiB) push();
  }

  void push() override {
    connection_.write(pending_);
    pending_.clear();
  }

 private:
  NatsConnection connection_;
  std::string subject_;
  std::string pending_;
};

class NatsReceiver final : public BenchReceiver {
 public:
  NatsReceiver(std::uint16_t port, const std::string& subject)
      : connection_(port, fmt::format("SUB {} 1\r\n", subject)) {}

  std::optional<std::string_view> receive(Duration timeout) override {
    return connection_.next_payload(timeout);
  }

 private:
  NatsConnection connection_;
};

}  // namespace

Endpoints nats_endpoints(std::uint16_t publishers, std::uint16_t subscribers,
                         const std::string& subject) {
  return {[=] { return std::make_unique<NatsSender>(publishers, subject); },
          [=] { return std::make_unique<NatsReceiver>(subscribers, subject); }};
}

}  // namespace plait::cli
