// The sending end of a link's hop-by-hop repair, as in Spines (Amir and Danilov, 2003). It cuts
// urgent frames into source symbols, keeps each until it has arrived or expired, sends lost ones
// again, and spreads repair symbols over the slack of those that could not wait for that.
//
// Small frames share a symbol, and a large one takes several. The symbols that hold whole frames
// between them are a group, and each begins with a byte that has its index there and, in the top
// bit, whether it is the last.
#pragma once

#include <deque>
#include <set>

#include "overlay/transport/header_compression.hpp"
#include "overlay/transport/loss_meter.hpp"
#include "overlay/transport/packet.hpp"
#include "overlay/transport/urgency.hpp"

namespace plait::overlay {

/// The most symbols that either end of a link keeps.
inline constexpr std::size_t symbol_window = 8192;
inline constexpr std::size_t max_urgent_frame_size = 128 * KiB;
inline constexpr std::uint8_t last_of_group = 0x80;

class SymbolSender {
 public:
  /// A source symbol, valid until the next call of any kind.
  struct Outgoing {
    std::uint64_t id;
    ByteView bytes;
    Duration answer_within;
    bool again;
  };

  /// Takes one frame with a compressed header, which defines `templates`. It is not sent again
  /// after `expiry`.
  void push(ByteView frame, Templates templates, Urgency urgency, Instant expiry);
  /// No further frame shares a symbol with those so far.
  void end_group();
  [[nodiscard]] bool grouping() const { return !group_.bytes.empty(); }
  /// Whether a frame of any size fits the window.
  [[nodiscard]] bool has_room() const;

  /// Whether next() has a symbol to give.
  [[nodiscard]] bool pending() const { return !lost_.empty() || unsent_ < end(); }
  /// The lost ones go first.
  std::optional<Outgoing> next(Instant now);
  /// The oldest that is on its way, for a probe to carry.
  [[nodiscard]] std::optional<Outgoing> oldest(Instant now) const;

  void handle_arrived(std::uint64_t id);
  void handle_lost(std::uint64_t id);
  /// The templates of the groups that have arrived since the last call.
  std::vector<Templates> take_confirmed() { return std::exchange(confirmed_, {}); }

  /// Every symbol that has not arrived is to go by the stream, as is one that is lost again and
  /// again.
  void divert_all();
  std::optional<Outgoing> next_diverted();
  /// Whether a symbol has been lost for good, or twice, since the last call.
  bool take_hard_loss() { return std::exchange(hard_loss_, false); }

  /// Decides how much repair the symbols that are within their slack need.
  void plan_repair(const LossMeter& meter, Duration round_trip, Instant now);
  [[nodiscard]] Instant repair_at() const { return repair_at_; }
  /// The result borrows `sum`.
  RepairSymbol make_repair(Bytes& sum, Instant now);
  /// The link has no room for the repair symbol that is due.
  void skip_repair(Instant now);
  [[nodiscard]] Duration repair_answer_within() const { return tightest_.answer_within(); }

 private:
  enum class State : std::uint8_t { active, diverted, arrived, expired };
  struct Symbol {
    Bytes bytes;
    Urgency urgency;
    Instant expiry;
    /// Of its group, if it is the last there.
    Templates templates{};
    State state = State::active;
    std::uint8_t losses = 0;
  };
  struct Protected {
    std::uint64_t id;
    Instant sent;
    Urgency urgency;
  };

  [[nodiscard]] std::uint64_t end() const { return first_ + symbols_.size(); }
  [[nodiscard]] Outgoing outgoing(std::uint64_t id, bool again) const;
  void protect(std::uint64_t id, Urgency urgency, Instant now);
  void drop_settled();

  Symbol group_{.expiry = Instant::min()};
  std::deque<Symbol> symbols_;
  std::uint64_t first_ = 0;
  std::uint64_t unsent_ = 0;
  std::set<std::uint64_t> lost_;
  std::deque<std::uint64_t> diverted_;
  /// No symbol of the group at the front has expired.
  bool group_whole_ = true;
  std::vector<Templates> confirmed_;
  bool hard_loss_ = false;

  /// The symbols that are within their slack, and want repair.
  std::deque<Protected> protected_;
  Urgency tightest_;
  Instant last_repair_;
  std::size_t since_repair_ = 0;
  Instant repair_at_ = never;
  std::uint8_t row_ = 0;
};

}  // namespace plait::overlay
