// The judge of the promise that nobody waits for a stranger. Like the Ledger, it shares no code
// with the brokers and never looks inside one.
//
// Every reader gets its publisher's messages on each topic once and in order. It may miss some only
// if it has a gap, and had taken nothing for `stuck_after` before that. A reader whose publisher
// has no slow consumer also gets each message in time.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "protocol/base/time.hpp"

namespace plait::lab::sim {

class FlowJudge {
 public:
  /// One publisher's messages under one pattern, which are numbered from 0.
  enum class Flow : std::size_t {};
  enum class Reader : std::size_t {};

  explicit FlowJudge(Duration stuck_after) : stuck_after_(stuck_after) {}

  Flow add_flow();
  /// The members of a group are one reader, which gets its messages in any order.
  Reader add_reader(Flow flow, std::string name, std::optional<Duration> in_time,
                    bool group = false);

  /// Returns the message's number.
  std::size_t published(Flow flow, Instant now);
  void delivered(Reader reader, const std::string& topic, std::size_t number, Instant now);
  void gap(Reader reader, Instant now);
  /// The reader takes nothing in that time, or its site is out of reach.
  void stopped(Reader reader, Instant from, Instant until);

  /// Whether each reader has all, or has a gap.
  [[nodiscard]] bool settled() const;
  /// One line each, for when nothing is on its way any more.
  [[nodiscard]] std::vector<std::string> audit() const;
  [[nodiscard]] std::size_t missing() const;

 private:
  struct Account {
    Flow flow;
    std::string name;
    std::optional<Duration> in_time;
    bool group;
    std::vector<bool> has{};
    std::size_t count = 0;
    std::map<std::string, std::size_t> newest{};
    /// From then on it may have gaps.
    Instant stuck_at = never;
    bool has_gap = false;
    /// The first of each kind.
    std::map<std::string, std::string> violations{};
  };

  Account& at(Reader reader) { return readers_.at(static_cast<std::size_t>(reader)); }
  [[nodiscard]] const std::vector<Instant>& times_of(const Account& reader) const {
    return flows_.at(static_cast<std::size_t>(reader.flow));
  }

  Duration stuck_after_;
  std::vector<std::vector<Instant>> flows_;
  std::vector<Account> readers_;
};

}  // namespace plait::lab::sim
