#include "overlay/transport/symbol_sender.hpp"

#include "overlay/transport/linear_code.hpp"
#include "overlay/transport/redundancy.hpp"

namespace plait::overlay {
namespace {

constexpr std::size_t symbol_room = max_symbol_size - 1;
constexpr std::size_t largest_group = last_of_group;
static_assert(max_urgent_frame_size + max_template_size <= largest_group * symbol_room);
constexpr int losses_before_diversion = 5;

/// The rest of a slack is left for timers and the brokers' own work.
Duration usable(Duration slack) {
  return slack * 7 / 8;
}

}  // namespace

void SymbolSender::push(ByteView frame, Templates templates, Urgency urgency, Instant expiry) {
  if (group_.bytes.size() + frame.size() > symbol_room) end_group();
  group_.urgency = group_.bytes.empty() ? urgency : group_.urgency.with(urgency);
  group_.bytes += frame;
  group_.expiry = std::max(group_.expiry, expiry);
  group_.templates = {group_.templates.empty() ? templates.first : group_.templates.first,
                      templates.end};
  if (group_.bytes.size() >= symbol_room) end_group();
}

void SymbolSender::end_group() {
  if (group_.bytes.empty()) return;
  // Equal pieces, since a repair symbol is as large as the largest.
  const std::size_t count = (group_.bytes.size() + symbol_room - 1) / symbol_room;
  const std::size_t size = (group_.bytes.size() + count - 1) / count;
  for (std::size_t index = 0; index < count; ++index) {
    Bytes bytes(1, static_cast<char>(index | (index + 1 == count ? last_of_group : 0)));
    bytes += ByteView(group_.bytes).substr(index * size, size);
    symbols_.push_back({std::move(bytes), group_.urgency, group_.expiry});
  }
  symbols_.back().templates = std::exchange(group_.templates, {});
  group_.bytes.clear();
  group_.expiry = Instant::min();
}

bool SymbolSender::has_room() const {
  return symbols_.size() + largest_group + 2 <= symbol_window;
}

SymbolSender::Outgoing SymbolSender::outgoing(std::uint64_t id, bool again) const {
  const Symbol& symbol = symbols_[id - first_];
  return {id, symbol.bytes, symbol.urgency.answer_within(), again};
}

std::optional<SymbolSender::Outgoing> SymbolSender::next(Instant now) {
  while (!lost_.empty()) {
    const std::uint64_t id = lost_.extract(lost_.begin()).value();
    Symbol& symbol = symbols_[id - first_];
    if (now <= symbol.expiry) return outgoing(id, true);
    symbol.state = State::expired;
    hard_loss_ = true;
    drop_settled();
  }
  if (unsent_ == end()) return std::nullopt;
  protect(unsent_, symbols_[unsent_ - first_].urgency, now);
  return outgoing(unsent_++, false);
}

std::optional<SymbolSender::Outgoing> SymbolSender::oldest(Instant now) const {
  if (first_ == unsent_ || symbols_.front().state != State::active || now > symbols_.front().expiry)
    return std::nullopt;
  return outgoing(first_, true);
}

void SymbolSender::handle_arrived(std::uint64_t id) {
  if (id < first_) return;
  Symbol& symbol = symbols_[id - first_];

  symbol.state = State::arrived;
  lost_.erase(id);
  drop_settled();
}

void SymbolSender::handle_lost(std::uint64_t id) {
  if (id < first_ || symbols_[id - first_].state != State::active) return;
  Symbol& symbol = symbols_[id - first_];
  hard_loss_ = hard_loss_ || symbol.losses > 0;
  if (++symbol.losses < losses_before_diversion) {
    lost_.insert(id);
    return;
  }

  symbol.state = State::diverted;
  lost_.erase(id);
  diverted_.push_back(id);
}

void SymbolSender::drop_settled() {
  for (; !symbols_.empty() && symbols_.front().state >= State::arrived; ++first_) {
    const Symbol& symbol = symbols_.front();
    group_whole_ = group_whole_ && symbol.state == State::arrived;
    if ((symbol.bytes.front() & last_of_group) != 0 && std::exchange(group_whole_, true) &&
        !symbol.templates.empty())
      confirmed_.push_back(symbol.templates);
    symbols_.pop_front();
  }
}

void SymbolSender::divert_all() {
  end_group();
  for (std::uint64_t id = first_; id < end(); ++id) {
    if (symbols_[id - first_].state != State::active) continue;
    symbols_[id - first_].state = State::diverted;
    diverted_.push_back(id);
  }
  unsent_ = end();
  lost_.clear();
  protected_.clear();
  repair_at_ = never;
}

std::optional<SymbolSender::Outgoing> SymbolSender::next_diverted() {
  while (!diverted_.empty()) {
    const std::uint64_t id = diverted_.front();
    diverted_.pop_front();
    if (id >= first_) return outgoing(id, true);
  }
  return std::nullopt;
}

void SymbolSender::protect(std::uint64_t id, Urgency urgency, Instant now) {
  if (!urgency.wants_repair()) return;
  if (protected_.empty()) {
    last_repair_ = now;
    since_repair_ = 0;
  }
  protected_.push_back({id, now, urgency});
  ++since_repair_;
}

void SymbolSender::plan_repair(const LossMeter& meter, Duration round_trip, Instant now) {
  std::erase_if(protected_, [&](const Protected& each) {
    return now > each.sent + each.urgency.slack || each.id < first_ ||
           each.id + max_coding_window < unsent_;
  });
  repair_at_ = never;
  if (protected_.empty()) return;
  tightest_ = protected_.front().urgency;
  for (const Protected& each : protected_) tightest_ = tightest_.with(each.urgency);

  const Duration slack = usable(tightest_.slack);
  const std::int64_t sources = std::ranges::count_if(
      protected_, [&](const Protected& each) { return each.sent + tightest_.slack >= now; });
  if (sources == 0) return;
  // The next packet reveals a loss. In a thin stream only an overdue answer does.
  const Duration noticed = std::min(2 * slack / sources, tightest_.answer_within() + 10ms);
  const bool shared = tightest_.duty == wire::Duty::shared;
  const auto repairs = static_cast<std::int64_t>(repairs_needed(
      static_cast<std::size_t>(sources),
      {.loss = meter.recent_loss() + (shared ? 0 : meter.doubt()),
       .persistence = meter.persistence(),
       .other_chances =
           static_cast<int>(std::min<std::int64_t>(slack / (round_trip + noticed + 1ms), 8)) +
           (shared ? 1 : 0)}));
  if (repairs == 0) return;
  const bool window_moves_on = since_repair_ * repairs >= max_coding_window;
  repair_at_ = window_moves_on ? now : last_repair_ + (slack / repairs);
}

RepairSymbol SymbolSender::make_repair(Bytes& sum, Instant now) {
  // Messages are delivered in order, so those that are late already have to be recovered too.
  const std::uint64_t first =
      std::max(first_, unsent_ - std::min<std::uint64_t>(unsent_, max_coding_window));
  const std::uint64_t last = protected_.back().id;
  ++row_;
  for (std::uint64_t id = first; id <= last; ++id)
    add_to_repair(sum, row_, id, symbols_[id - first_].bytes);
  skip_repair(now);
  return {static_cast<std::uint16_t>(first), static_cast<std::uint8_t>(last + 1 - first), row_,
          sum};
}

void SymbolSender::skip_repair(Instant now) {
  last_repair_ = now;
  since_repair_ = 0;
  repair_at_ = never;
}

}  // namespace plait::overlay
