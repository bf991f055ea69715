// What a broker tells the others that its subscribers want. The announced set accepts every message
// that a subscription accepts, and never exceeds its limits: past them it gets wider.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/base/ids.hpp"
#include "protocol/base/limits.hpp"

namespace plait::routing {

inline constexpr std::size_t max_summary_entries = 20'000;
/// Of patterns and filters together.
inline constexpr std::size_t max_summary_bytes = 2 * MiB;

/// check_pattern for what another broker announces.
void check_interest_pattern(std::string_view pattern);

/// Stands before the filter of an interest that wants only the newest messages while its link is
/// behind. No filter starts so, and a broker that cannot compile one sends everything.
inline constexpr char latest_mark = '?';

/// Stands before the filter of an interest that a hub has for an edge which publishes such messages
/// itself. The edge's id follows, and a space. So no hub asks that edge for them on its own behalf.
inline constexpr char edge_mark = '@';

/// The text of an announced filter, with what the marks before it say.
struct MarkedFilter {
  std::string_view text;
  bool latest = false;
  BrokerId edge{};

  static MarkedFilter parse(std::string_view announced);
  [[nodiscard]] std::string announced() const;
};

struct Interest {
  std::string pattern;
  /// Empty for every message.
  std::string filter;

  auto operator<=>(const Interest&) const = default;
};

/// No interest is in both lists. A reader applies the two in one step.
struct SummaryDelta {
  std::vector<Interest> added;
  std::vector<Interest> removed;
  /// The announced set now accepts all that has been added.
  bool complete = false;
};

/// At least the 2 entries and 3 bytes of the widest summary.
struct SummaryLimits {
  std::size_t entries = max_summary_entries;
  std::size_t bytes = max_summary_bytes;
};

/// What an edge announces at most, as its hubs hold it for thousands.
inline constexpr SummaryLimits edge_summary_limits{1000, 64 * KiB};

class Summary {
 public:
  explicit Summary(SummaryLimits limits = {});
  Summary(Summary&&) noexcept;
  Summary& operator=(Summary&&) noexcept;
  ~Summary();

  /// Equal interests are counted, and announced once. Each remove undoes one earlier add.
  void add(const Interest& interest);
  void remove(const Interest& interest);

  /// Whether take_delta has anything to do.
  [[nodiscard]] bool changed() const;
  /// Changes the announced set by about `slice` short entries, besides one for each add and remove
  /// since the last call. Nothing leaves it while something has yet to enter, so what it has
  /// accepted for a subscription it goes on accepting. It may be twice its limits meanwhile.
  SummaryDelta take_delta(std::size_t slice = UINT32_MAX);
  /// Each with the number of entries that come to it.
  [[nodiscard]] const std::map<Interest, int>& announced() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace plait::routing
