#include "lab/sim/broker.hpp"

#include "broker/node/inline_tasks.hpp"
#include "lab/sim/spill.hpp"

namespace plait::lab::sim {

/// A simulated broker's one worker. A task takes 5 us and a set time for each of its rows, and
/// tasks end in the order in which they were given.
class Processor {
 public:
  /// Takes the place of Node::advance.
  void advance(broker::Node& node, Now now, Duration row_time) {
    for (; !running_.empty() && running_.front().end <= now.steady; running_.pop_front())
      node.handle_task(std::move(running_.front().task), running_.front().took, now.steady);
    node.advance(now);
    while (query_layer::TaskPtr task = node.poll_task(now.steady)) {
      Duration took = task_time;
      for (const query_layer::Piece& piece : task->pieces)
        took += row_time * static_cast<std::int64_t>(piece.end - piece.begin);
      task->run();
      const Instant start = running_.empty() ? now.steady : running_.back().end;
      running_.push_back({std::move(task), took, start + took});
    }
  }

  [[nodiscard]] Instant next_deadline() const {
    return running_.empty() ? never : running_.front().end;
  }

 private:
  static constexpr Duration task_time = 5us;

  struct Running {
    query_layer::TaskPtr task;
    Duration took;
    Instant end;
  };

  std::deque<Running> running_;
};

Broker::Broker(Network& network, const std::string& name, config::NodeOptions initial)
    : Host(network, name), options(std::move(initial)) {
  options.overlay.name = name;
}

Broker::~Broker() = default;

void Broker::start() {
  if (running()) return;
  std::optional<broker::store::Contents> contents;
  if (disk) contents.emplace(disk->load()).boot = protocol::stable_hash(name()) + reboots_;
  node_ = std::make_unique<broker::Node>(options, network().random().next(), now(),
                                         std::move(contents));
  processor_ = std::make_unique<Processor>();
  node_->provide_spill([this] { return std::make_unique<Spill>(spill_capacity); });
  node_->advertise(address().to_string(), {}, now().steady);
  shutdown_asked_ = false;
  boot();
}

void Broker::crash(Peers peers) {
  halt(peers);
  node_.reset();
  if (disk) disk->lose_power();
  aim_.reset();
  if (on_stopped) on_stopped();
}

void Broker::crash_at(Moment moment, std::size_t times, Peers peers) {
  aim_ = {moment, times, peers};
}

bool Broker::is_hit(Moment moment) {
  if (!aim_ || aim_->moment != moment || aim_->times == 0) return false;
  return --aim_->times == 0;
}

bool Broker::finish_disk_jobs() {
  if (disk->next_deadline() > now().steady) return true;
  if (!is_hit(Moment::before_job_ends)) {
    disk->finish_jobs(*node_, now().steady);
    if (!is_hit(Moment::after_job_ends)) return true;
  }
  crash(aim_->peers);
  return false;
}

void Broker::reboot() {
  ++reboots_;
  restart_steady_clock();
}

void Broker::shut_down() {
  shutdown_asked_ = true;
  wake();
}

void Broker::reload() {
  node_->reload(options, now());
  wake();
}

Status Broker::status() {
  return Status::parse(node_->status(now()));
}

bool Broker::logged(std::string_view part) const {
  return std::ranges::any_of(
      log_, [&](const overlay::Log& line) { return line.text.find(part) != std::string::npos; });
}

ConnectionId Broker::on_accept(const Host& remote) {
  return node_->handle_accept(
      remote.name(), now(), remote.speaks_mqtt() ? broker::Dialect::mqtt : broker::Dialect::native);
}

void Broker::on_connected(ConnectionId connection) {
  node_->handle_connected(connection, now());
}

void Broker::on_bytes(ConnectionId connection, ByteView bytes) {
  if (cpu) spend(cpu->of_read(bytes));
  node_->handle_bytes(connection, bytes, now());
}

void Broker::on_datagrams(ConnectionId connection, std::span<const Datagram> datagrams) {
  if (cpu) spend(cpu->of_read({}));
  for (const auto& [packet, arrival] : datagrams) {
    if (cpu) spend(cpu->of_read(packet) - cpu->of_read({}));
    node_->handle_datagram(connection, packet, arrival, now());
  }
}

void Broker::on_closed(ConnectionId connection, std::string_view reason) {
  node_->handle_closed(connection, reason, now());
}

void Broker::advance() {
  if (cpu) spend(cpu->of_turn());
  if (std::exchange(shutdown_asked_, false)) node_->handle_shutdown(now());
  if (disk && !finish_disk_jobs()) return;
  row_time ? processor_->advance(*node_, now(), *row_time)
           : broker::advance_with_tasks(*node_, now());
  if (disk) disk->take_jobs(*node_, now().steady);
  // A simulated password is its own hash.
  for (const broker::CheckPassword& check : node_->poll_password_checks())
    node_->handle_password(check.connection, check.password == check.hash, now());
  while (auto effect = node_->poll_effect()) {
    std::visit([&](auto& each) { carry_out(each); }, *effect);
  }
  if (node_->finished()) crash();
}

void Broker::poll_output(ConnectionId connection, Bytes& out) {
  node_->poll_output(connection, out, now());
  if (cpu && !out.empty()) spend(cpu->of_write(out));
  if (aim_ && !out.empty())
    note_write(leads_to_broker(connection) ? Moment::wrote_to_broker : Moment::wrote_to_client);
}

void Broker::carry_out(overlay::Datagrams& effect) {
  if (cpu) spend(cpu->of_datagrams(effect.packets));
  send_datagrams(effect.connection, effect.packets);
  note_write(Moment::wrote_to_broker);
}

void Broker::note_write(Moment moment) {
  if (!is_hit(moment)) return;
  network().at(network().now(), [this] {
    if (aim_ && aim_->times == 0) crash(aim_->peers);
  });
}

Instant Broker::next_deadline() const {
  return std::min(
      {node_->next_deadline(), processor_->next_deadline(), disk ? disk->next_deadline() : never});
}

void Broker::carry_out(overlay::Log& line) {
  constexpr std::size_t lines_kept = 1000;
  network().log(name(), line.text);
  if (log_.size() == lines_kept) log_.pop_front();
  log_.push_back(std::move(line));
}

}  // namespace plait::lab::sim
