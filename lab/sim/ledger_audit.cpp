// The search for losses that no gap reported.

#include <fmt/format.h>

#include "lab/sim/ledger.hpp"

namespace plait::lab::sim {

/// Audits one session of one reader.
class Ledger::Audit {
 public:
  Audit(const Ledger& ledger, const Reader& reader, const Session& session)
      : ledger_(ledger), reader_(reader), session_(session) {
    for (const Gap& gap : session.gaps) allowance_[gap.origin] += gap.count;
  }

  void run(Verdict& verdict) {
    const bool cut_short = reader_.left || &session_ != &reader_.sessions.back();
    std::vector<MessageId> to_count;
    // Going backwards, each flow's next delivery is known when a hole in it turns up.
    std::map<Flow, Instant> next_delivery;
    for (std::size_t index = ledger_.messages_.size(); index-- > 0;) {
      const MessageId id{index};
      const Message& message = ledger_.at(id);
      if (message.published <= session_.confirmed) break;
      if (!reader_.wants(message)) continue;
      Instant& next =
          next_delivery.try_emplace({message.publisher, message.topic}, never).first->second;
      const auto delivery = session_.deliveries.find(id);
      if (delivery != session_.deliveries.end()) next = delivery->second;
      if (!is_owed(message) || (cut_short && next == never)) continue;
      ++verdict.owed;
      if (reader_.seen.contains(id)) continue;
      const auto covered = [&](const Instance& origin) {
        return uncounted_gap_covers(message, origin, next);
      };
      if (std::ranges::any_of(message.origins, covered)) {
        ++verdict.excused;
      } else {
        to_count.push_back(id);
      }
    }
    for (const MessageId id : to_count) {
      if (std::set<std::string> tried; count_in(id, tried)) {
        ++verdict.excused;
      } else {
        verdict.violations.push_back(ledger_.describe(reader_, "silently lost", id));
      }
    }
  }

 private:
  bool is_owed(const Message& message) {
    const auto owes = [&](const Instance& origin) {
      return message.published > owed_after(origin);
    };
    return !message.origins.empty() && std::ranges::all_of(message.origins, owes);
  }

  static bool came_from(const Message& message, const Instance& origin) {
    return message.origins.size() == 1 && message.origins.contains(origin);
  }

  /// What `origin` takes after this instant is promised to the reader.
  Instant owed_after(const Instance& origin) {
    const auto [entry, fresh] = owed_after_.try_emplace(origin, session_.confirmed);
    if (!fresh || origin == session_.broker) return entry->second;
    if (std::ranges::count(session_.unreachable, origin.broker) == 0 && was_known(origin)) {
      return entry->second;
    }
    const auto settled =
        std::ranges::lower_bound(ledger_.settled_, std::max(session_.confirmed, origin.started));
    return entry->second = settled == ledger_.settled_.end() ? never : *settled;
  }

  /// Whether the reader's broker surely knew of `origin` when it was asked for the subscription.
  [[nodiscard]] bool was_known(const Instance& origin) const {
    const Instant since = std::max({origin.started, session_.broker.started, session_.hubs_started,
                                    session_.confirmed - ledger_.memory_});
    const auto in_time = [&](Instant time) { return since <= time && time <= session_.requested; };
    const auto proves = [&](const auto& delivery) {
      const Message& message = ledger_.at(delivery.first);
      return came_from(message, origin) && in_time(message.published) && in_time(delivery.second);
    };
    for (const Reader& other : ledger_.readers_) {
      for (const Session& session : other.sessions) {
        if (session.broker == session_.broker && std::ranges::any_of(session.deliveries, proves))
          return true;
      }
    }
    return std::ranges::any_of(ledger_.settled_, in_time);
  }

  /// A gap without a count has to come before the flow goes on, at `next`. It covers what was
  /// published before it, and what is published later for as long as its origin stays out of touch.
  [[nodiscard]] bool uncounted_gap_covers(const Message& message, const Instance& origin,
                                          Instant next) const {
    return std::ranges::any_of(session_.gaps, [&](const Gap& gap) {
      if (gap.cause == Cause::counted || gap.time > next) return false;
      if (gap.cause == Cause::publisher_moved) {
        return message.published <= gap.time && has_moved(message.publisher);
      }
      return (gap.origin.empty() || gap.origin == origin.broker) &&
             !heard_between(origin, gap.time, message.published);
    });
  }

  [[nodiscard]] bool has_moved(const std::string& publisher) const {
    std::set<Instance> origins;
    for (const Message& message : ledger_.messages_) {
      if (message.publisher != publisher) continue;
      origins.insert(message.origins.begin(), message.origins.end());
    }
    return origins.size() > 1;
  }

  [[nodiscard]] bool heard_between(const Instance& origin, Instant from, Instant until) const {
    return std::ranges::any_of(session_.deliveries, [&](const auto& delivery) {
      const Message& message = ledger_.at(delivery.first);
      return came_from(message, origin) && message.published > from && delivery.second < until;
    });
  }

  /// Finds a counted gap that has room for the message. Another message that either of two origins
  /// may have taken makes way if it can: this is the augmenting path of a bipartite matching.
  bool count_in(MessageId id, std::set<std::string>& tried) {
    std::vector<std::string> origins;
    for (const Instance& origin : ledger_.at(id).origins) origins.push_back(origin.broker);
    origins.emplace_back();
    for (const std::string& origin : origins) {
      if (!tried.insert(origin).second) continue;
      std::vector<MessageId>& counted = counted_[origin];
      if (counted.size() < allowance_[origin]) {
        counted.push_back(id);
        return true;
      }
      for (MessageId& other : counted) {
        if (!count_in(other, tried)) continue;
        other = id;
        return true;
      }
    }
    return false;
  }

  const Ledger& ledger_;
  const Reader& reader_;
  const Session& session_;
  /// By the origin that the gaps name, which may be none.
  std::map<std::string, std::uint64_t> allowance_;
  std::map<std::string, std::vector<MessageId>> counted_;
  std::map<Instance, Instant> owed_after_;
};

Ledger::Verdict Ledger::audit() const {
  Verdict verdict{.violations = violations_};
  for (const Reader& reader : readers_) {
    verdict.delivered += reader.seen.size();
    for (std::size_t index = 0; index < reader.sessions.size(); ++index) {
      const Session& session = reader.sessions[index];
      Audit(*this, reader, session).run(verdict);
      const bool lost = index + 1 < reader.sessions.size() && !reader.left;
      if (lost && session.confirmed != never && reader.sessions_reported <= index) {
        verdict.violations.push_back(fmt::format("{} lost its session with no gap", reader.name));
      }
    }
  }
  return verdict;
}

}  // namespace plait::lab::sim
