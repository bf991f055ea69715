#include "lab/sim/kept/judge.hpp"

#include <array>
#include <tuple>

#include <fmt/format.h>

#include "lab/sim/kept/facts.hpp"

namespace plait::lab::sim::kept {
namespace {

constexpr std::array<std::pair<GapCause, std::string_view>, 10> cause_names{{
    {GapCause::other, "other"},
    {GapCause::slow_consumer, "slow_consumer"},
    {GapCause::origin_overflow, "origin_overflow"},
    {GapCause::expired, "expired"},
    {GapCause::origin_lost, "origin_lost"},
    {GapCause::publisher_moved, "publisher_moved"},
    {GapCause::session_lost, "session_lost"},
    {GapCause::retention, "retention"},
    {GapCause::unreachable, "unreachable"},
    {GapCause::query_loss, "query_loss"},
}};

std::string_view name_of(GapCause cause) {
  for (const auto& [known, name] : cause_names) {
    if (known == cause) return name;
  }
  return "other";
}

std::string time_text(Instant time) {
  if (time == never) return "never";
  return fmt::format("{:.6f}", protocol::to_millis(time.time_since_epoch()) / 1000);
}

std::string message_text(const Records& records, std::size_t number) {
  const Sent& message = records.messages.at(number);
  return fmt::format("m{} ({} at {} on {}, QoS {}, published {}, acknowledged {})", number,
                     message.publisher, message.origin, message.topic, message.qos,
                     time_text(message.published), time_text(message.acknowledged));
}

/// Judges one reader.
class ReaderCheck {
 public:
  ReaderCheck(const Records& records, const Reader& reader, Verdict& verdict)
      : records_(records), facts_(records), reader_(reader), verdict_(verdict) {}

  void run() {
    check_session();
    check_causes();
    for (const Arrival& arrival : reader_.arrivals) check(arrival);
    if (reader_.qos == 0 || reader_.confirmations.empty()) return;
    for (const Hole& hole : find_holes()) account_for(hole);
  }

 private:
  using Kind = Incident::Kind;
  /// Order is promised for one publisher on one topic, and MQTT keeps it within a QoS (4.6).
  using Flow = std::tuple<std::string, std::string, unsigned>;

  struct Hole {
    std::size_t number;
    /// When the last message before it in its flow that did arrive was published.
    Instant previous;
    /// When the first one after it arrived.
    Instant next = never;
  };

  struct Allowance {
    Report gap;
    std::vector<Hole> counted{};
  };

  static Flow flow_of(const Sent& message) {
    return {message.publisher, message.topic, message.qos};
  }

  void convict(std::string_view kind, const std::string& detail) {
    verdict_.violations.push_back(
        fmt::format("{}: {} at {} {}", kind, reader_.name, reader_.broker, detail));
  }

  void check_session() {
    if (reader_.ended == never) return;
    const auto meanwhile = [&](const Incident& stop) {
      return stop.until >= reader_.began && stop.from <= reader_.ended;
    };
    if (!records_.stores.contains(reader_.broker) &&
        facts_.any(Kind::stop, reader_.broker, meanwhile))
      return;
    convict("lost session", "found it gone at " + time_text(reader_.ended));
  }

  void check_causes() {
    for (const Report& gap : reader_.gaps) {
      ++verdict_.totals[fmt::format("gaps: {}", name_of(gap.cause))];
      if (facts_.is_true(reader_, gap)) {
        true_gaps_.push_back({gap});
      } else {
        convict(fmt::format("false {}", name_of(gap.cause)),
                fmt::format("was told so of '{}' at {}", gap.origin, time_text(gap.time)));
      }
    }
  }

  void check(const Arrival& arrival) {
    const Sent& message = records_.messages.at(arrival.message);
    const auto fault = [&](std::string_view kind) {
      convict(kind, fmt::format("got {} at {}", message_text(records_, arrival.message),
                                time_text(arrival.time)));
    };
    if (!reader_.topics.contains(message.topic)) return fault("unwanted");
    ++verdict_.totals["messages delivered"];
    // One that first came as a retained message is a repeat, after a rollback of the reader.
    const bool again = arrivals_.contains(arrival.message) && reader_.mqtt &&
                       place_went_back(message, arrival.time);
    std::vector<const Arrival*>& earlier = arrivals_[arrival.message];
    if (arrival.retained) return;
    if (earlier.empty()) {
      std::size_t& newest = newest_[flow_of(message)];
      if (arrival.message < newest && !again && !may_be_late(message, arrival.time))
        fault("out of order");
      newest = std::max(newest, arrival.message);
    } else if (!std::ranges::all_of(
                   earlier, [&](const Arrival* each) { return may_repeat(*each, arrival); })) {
      fault("duplicate");
    }
    earlier.push_back(&arrival);
  }

  [[nodiscard]] bool may_be_late(const Sent& message, Instant time) const {
    if (facts_.retried_past_retention(message, time)) return true;
    // The log of the edge's last hub may have been out of reach.
    if (message.durable && facts_.may_have_failed_over(message.origin, time)) return true;
    // The session was offline for the message, and has been rolled back to before then.
    if (message.durable && message.qos == 0 && reader_.mqtt && place_went_back(message, time))
      return true;
    // An origin that has forgotten a message cannot put its later ones behind it.
    if (message.durable && facts_.erased(message)) return true;
    // To a broker a QoS 1 repeat is a new message, and the reader may have missed the first.
    return message.qos == 1 && message.repeated &&
           (reader_.qos == 0 || !true_gaps_.empty() || reader_.confirmations.empty() ||
            message.published <=
                facts_.in_touch(message.origin, reader_.broker, reader_.confirmations.front()));
  }

  [[nodiscard]] bool may_repeat(const Arrival& first, const Arrival& again) const {
    const Sent& message = records_.messages[again.message];
    // QoS 1 on either hop may repeat a message. QoS 0 never does (3.8.4).
    if (message.qos == 1 || std::min(message.qos, reader_.qos) == 1) return true;
    if (facts_.retried_past_retention(message, again.time)) return true;
    const auto publisher_repeated = [&](const Incident& rollback) {
      return message.published <= rollback.until && rollback.until <= message.acknowledged;
    };
    if (facts_.any(Kind::rollback, message.origin, publisher_repeated)) return true;
    const auto uploaded_again = [&](const Incident& rollback) {
      return facts_.is_hub_of(message.origin, rollback.broker) &&
             message.published <= rollback.until;
    };
    if (facts_.any(Kind::rollback, {}, uploaded_again)) return true;
    const bool resumed = first.resumed != again.resumed;
    if (resumed && first.saved > again.resumed) return true;
    // Two hubs' logs may have it, which only a subscription that has run throughout can tell.
    const auto between = [&](const Incident& stop) {
      return message.published <= stop.until && stop.until <= again.time;
    };
    if (message.durable && facts_.may_have_failed_over(message.origin, again.time) &&
        (resumed || facts_.any(Kind::stop, reader_.broker, between)))
      return true;
    return (reader_.mqtt || resumed) && place_went_back(message, again.time);
  }

  /// Whether a rollback reset the reader's position, which for an MQTT session or a name is only in
  /// its broker's store.
  [[nodiscard]] bool place_went_back(const Sent& message, Instant time) const {
    return facts_.any(Kind::rollback, reader_.broker, [&](const Incident& rollback) {
      return message.published <= rollback.until && rollback.until <= time;
    });
  }

  std::vector<Hole> find_holes() {
    struct Trail {
      Instant previous{};
      std::vector<std::size_t> open;
    };
    std::vector<Hole> holes;
    std::map<Flow, Trail> trails;
    for (std::size_t number = 0; number < records_.messages.size(); ++number) {
      const Sent& message = records_.messages[number];
      if (!reader_.topics.contains(message.topic)) continue;
      Trail& trail = trails[flow_of(message)];
      const auto arrived = arrivals_.find(number);
      if (is_promised(message)) {
        ++verdict_.totals["messages owed"];
        if (arrived == arrivals_.end()) {
          trail.open.push_back(holes.size());
          holes.push_back({number, trail.previous});
        }
      }
      if (arrived == arrivals_.end() || arrived->second.empty()) continue;
      for (const std::size_t hole : trail.open) holes[hole].next = arrived->second.front()->time;
      trail = {message.published, {}};
    }
    return holes;
  }

  [[nodiscard]] bool is_promised(const Sent& message) const {
    if (message.acknowledged == never) return false;
    const Instant confirmed = reader_.confirmations.front();
    if (message.published > confirmed) return true;
    // History is promised if it was within its retention until well after it was asked for.
    return reader_.from_earliest && message.durable &&
           message.published + records_.retention >
               facts_.in_touch(message.origin, reader_.broker, confirmed) + Facts::linking;
  }

  void account_for(const Hole& hole) {
    const std::string_view excuse = excuse_for(hole);
    if (!excuse.empty()) {
      ++verdict_.totals[fmt::format("messages owed, and missing: {}", excuse)];
      return;
    }
    const bool late = in_uncounted_gap({hole.number, hole.previous});
    const bool durable = records_.messages[hole.number].durable;
    convict(late      ? "late gap"
            : durable ? "lost durable"
                      : "lost reliable",
            "never got " + message_text(records_, hole.number));
  }

  /// Empty if there is none.
  std::string_view excuse_for(const Hole& hole) {
    const Sent& message = records_.messages[hole.number];
    if (hole.next == never && reader_.ended != never)
      return reader_.missed_its_end ? "the client missed the CONNACK that showed its session gone"
                                    : "the CONNACK showed the session gone";
    if (in_uncounted_gap(hole)) return "in a gap";
    if (began_apart(hole)) return "subscribed while out of touch with the origin";
    if (facts_.destroyed(message, reader_) || facts_.taken_for_repeat(message))
      return "destroyed by a rollback";
    if (facts_.left_no_trace(message, reader_)) return "taken by a run that left no trace";
    if (told_when_known(hole)) return "in a gap that had to wait for a copy's return";
    std::set<const Allowance*> tried;
    return count_in(hole, tried) ? "in a gap" : "";
  }

  /// An origin that was rolled back cannot know it, or report a gap, while the other holder of its
  /// log is unreachable.
  [[nodiscard]] bool told_when_known(const Hole& hole) const {
    const Sent& message = records_.messages[hole.number];
    const auto away = [&](const Incident& each) {
      return each.from <= hole.next && hole.next <= each.until;
    };
    return message.durable && facts_.erased(message) &&
           in_uncounted_gap({hole.number, hole.previous}) &&
           (facts_.any(Kind::stop, {}, away) || facts_.any(Kind::outage, {}, away));
  }

  /// Whether the origin may have taken the message before news from `since` could reach it.
  [[nodiscard]] bool before_in_touch(const Hole& hole, Instant since) const {
    const Sent& message = records_.messages[hole.number];
    return message.published <= since ||
           (hole.previous <= since &&
            message.published <= facts_.in_touch(message.origin, reader_.broker, since));
  }

  /// A subscription is confirmed without the brokers that cannot be reached, and begins at each of
  /// them when that hears of it. A log has all that a new broker took before then.
  [[nodiscard]] bool began_apart(const Hole& hole) const {
    const Sent& message = records_.messages[hole.number];
    const Instant confirmed = reader_.confirmations.front();
    const Instant birth = facts_.birth_of(message.origin);
    if (message.durable && (reader_.from_earliest || birth > confirmed)) return false;
    return before_in_touch(
        hole, std::max(confirmed, facts_.unknown_until(message.origin, reader_.broker)));
  }

  [[nodiscard]] bool in_uncounted_gap(const Hole& hole) const {
    return std::ranges::any_of(true_gaps_, [&](const Allowance& each) {
      return each.gap.count == 0 && each.gap.time <= hole.next && covers(each.gap, hole);
    });
  }

  [[nodiscard]] bool covers(const Report& gap, const Hole& hole) const {
    const Sent& message = records_.messages[hole.number];
    if (!facts_.may_name(gap, message, reader_)) return false;
    switch (gap.cause) {
      case GapCause::origin_lost:
        if (message.durable) return facts_.erased(message) && message.published <= gap.time;
        if (facts_.is_of_edge(reader_, gap) && message.published <= gap.time) return true;
        // With no origin: the overlay took the reader's broker for its earlier incarnation.
        if (gap.origin.empty() && message.published <= gap.time + Facts::first_contact &&
            gap.time - message.published < Facts::linking &&
            facts_.any(
                Kind::stop, reader_.broker,
                [&](const Incident& stop) { return stop.until <= gap.time; })) {
          return true;
        }
        return facts_.any(Kind::stop, gap.origin.empty() ? message.origin : gap.origin,
                          [&](const Incident& stop) {
                            const Instant delayed =
                                std::min(gap.time, stop.until + Facts::hung_handshake + 1s);
                            return stop.from <= gap.time &&
                                   (before_in_touch(hole, stop.until) ||
                                    (hole.previous <= stop.until && message.published <= delayed));
                          });
      case GapCause::session_lost:
        return covers_lost_session(gap, hole);
      case GapCause::retention:
        return message.durable && message.published <= gap.time - records_.retention;
      case GapCause::publisher_moved:
      case GapCause::origin_overflow:
      case GapCause::slow_consumer:
        return !message.durable && message.published <= gap.time;
      default:
        return false;
    }
  }

  [[nodiscard]] bool covers_lost_session(const Report& gap, const Hole& hole) const {
    const Sent& message = records_.messages[hole.number];
    if (reader_.mqtt) {
      return facts_.any(Kind::stop, reader_.broker, [&](const Incident& stop) {
        return stop.from <= gap.time && message.published <= stop.until &&
               facts_.damaged_sessions(stop);
      });
    }
    const auto confirmed = std::ranges::lower_bound(reader_.confirmations, gap.time);
    return !message.durable && confirmed != reader_.confirmations.end() &&
           before_in_touch(hole, *confirmed);
  }

  /// Finds a counted gap with room for the hole. Another hole makes way if a second gap covers it
  /// too: this is the augmenting path of a bipartite matching.
  bool count_in(const Hole& hole, std::set<const Allowance*>& tried) {
    for (Allowance& each : true_gaps_) {
      if (each.gap.count == 0 || !covers(each.gap, hole) || !tried.insert(&each).second) continue;
      if (each.counted.size() < each.gap.count) {
        each.counted.push_back(hole);
        return true;
      }
      for (Hole& other : each.counted) {
        if (!count_in(other, tried)) continue;
        other = hole;
        return true;
      }
    }
    return false;
  }

  const Records& records_;
  Facts facts_;
  const Reader& reader_;
  Verdict& verdict_;
  std::vector<Allowance> true_gaps_;
  /// By message. One that came only as a retained message has an empty list.
  std::map<std::size_t, std::vector<const Arrival*>> arrivals_;
  std::map<Flow, std::size_t> newest_;
};

/// Each topic has one publisher, so its last acknowledged message, or a later one, has to stay.
void check_retained(const Records& records, const RetainedView& view, Verdict& verdict) {
  const Facts facts(records);
  std::map<std::string, std::size_t> due;
  for (std::size_t number = 0; number < records.messages.size(); ++number) {
    const Sent& message = records.messages[number];
    if (message.retain && message.acknowledged != never && !facts.erased(message) &&
        !facts.taken_for_repeat(message))
      due[message.topic] = number;
  }
  verdict.totals["retained messages owed"] += due.size();
  for (const std::size_t number : view.messages) {
    const Sent& held = records.messages.at(number);
    const auto found = due.find(held.topic);
    // An origin cannot make its later writes replace one that it has forgotten.
    if (found != due.end() && (number >= found->second || facts.erased(held))) due.erase(found);
  }
  for (const auto& [topic, number] : due) {
    verdict.violations.push_back(
        fmt::format("lost retained: {} lacks {}", view.broker, message_text(records, number)));
  }
}

}  // namespace

Verdict judge(const Records& records) {
  Verdict verdict;
  for (const Reader& reader : records.readers) ReaderCheck(records, reader, verdict).run();
  for (const RetainedView& view : records.retained) check_retained(records, view, verdict);
  return verdict;
}

GapCause cause_named(std::string_view name) {
  for (const auto& [cause, known] : cause_names) {
    if (known == name) return cause;
  }
  return GapCause::other;
}

}  // namespace plait::lab::sim::kept
