#include "lab/sim/kept/facts.hpp"

namespace plait::lab::sim::kept {

using Kind = Incident::Kind;

bool Facts::any(Kind kind, const std::string& broker, const Test& test) const {
  return std::ranges::any_of(records_.incidents, [&](const Incident& each) {
    return each.kind == kind && (broker.empty() || each.broker == broker) && test(each);
  });
}

Instant Facts::in_touch(const std::string& a, const std::string& b, Instant since) const {
  if (a == b) return since;
  std::set<Instant> times{since};
  for (const Incident& each : records_.incidents) {
    if (each.until != never) times.insert(std::max(since, each.until + linking));
  }
  const auto found = std::ranges::find_if(times, [&](Instant t) { return has_path(a, b, t); });
  return found == times.end() ? never : *found;
}

bool Facts::has_path(const std::string& a, const std::string& b, Instant time) const {
  const auto whole = [&](const std::string& from, const std::string& to) {
    return std::ranges::none_of(records_.incidents, [&](const Incident& each) {
      if (each.kind == Kind::full_disk || each.kind == Kind::rollback ||
          each.kind == Kind::isolation)
        return false;
      // A new broker holds its publishes back until it has linked up.
      const Duration after = each.kind == Kind::birth ? 0s : linking;
      if (time < each.from || time - after >= each.until) return false;
      const auto on_link = [&](const std::string& name) { return name == from || name == to; };
      return on_link(each.broker) && (each.other.empty() || on_link(each.other));
    });
  };
  // Any of an edge's hubs may be the one that serves it.
  for (const auto& [edge, other] : {std::tie(a, b), std::tie(b, a)}) {
    if (!records_.hubs.contains(edge)) continue;
    return std::ranges::all_of(records_.hubs.at(edge),
                               [&, &near = edge, &far = other](const std::string& hub) {
                                 return whole(near, hub) && has_path(hub, far, time);
                               });
  }
  std::set<std::string> reached{a};
  for (std::size_t before = 0; before < reached.size();) {
    before = reached.size();
    for (const auto& [from, to] : records_.links) {
      if (reached.contains(from) != reached.contains(to) && whole(from, to) &&
          !records_.hubs.contains(from))
        reached.insert({from, to});
    }
  }
  return reached.contains(b);
}

Instant Facts::birth_of(const std::string& broker) const {
  for (const Incident& each : records_.incidents) {
    if (each.kind == Kind::birth && each.broker == broker) return each.until;
  }
  return {};
}

Instant Facts::unknown_until(const std::string& born, const std::string& other) const {
  const Instant birth = birth_of(born);
  Instant broken = never;
  for (const Incident& each : records_.incidents) {
    if (each.from >= birth && each.from < birth + first_contact &&
        !has_path(born, other, each.from))
      broken = std::min(broken, each.from);
  }
  return birth != Instant() && broken != never ? broken : birth;
}

bool Facts::could_fill(std::size_t buffer, const std::string& origin, Instant time) const {
  // More than a broker counts for the header and the bookkeeping of a batch of one.
  constexpr std::size_t overhead = 1024;
  std::size_t bytes = 0;
  for (const Sent& message : records_.messages) {
    if (message.published > time ||
        (!origin.empty() && message.origin != origin && !is_hub_of(message.origin, origin)))
      continue;
    // A restarted origin may hold both what it had stored and the publisher's repeat of that.
    const bool twice =
        message.repeated || any(Kind::stop, message.origin, [&](const Incident& stop) {
          return message.published <= stop.until && stop.until <= message.acknowledged;
        });
    bytes += (message.size + overhead) * (twice ? 2 : 1);
  }
  return bytes >= buffer;
}

bool Facts::damaged_sessions(const Incident& stop) const {
  const auto was_full = [&](const Incident& full) {
    return full.from <= stop.until && full.until >= stop.from - catching_up;
  };
  const auto meanwhile = [&](const Incident& rollback) {
    return stop.from <= rollback.until && rollback.until <= stop.until;
  };
  return any(Kind::full_disk, stop.broker, was_full) || any(Kind::rollback, stop.broker, meanwhile);
}

bool Facts::is_hub_of(const std::string& edge, const std::string& broker) const {
  return records_.hubs.contains(edge) && records_.hubs.at(edge).contains(broker);
}

bool Facts::may_have_failed_over(const std::string& edge, Instant time) const {
  const auto earlier = [&](const Incident& each) { return each.from <= time; };
  return records_.hubs.contains(edge) && records_.hubs.at(edge).size() > 1 &&
         (any(Kind::stop, {}, earlier) || any(Kind::outage, {}, earlier));
}

bool Facts::may_name(const Report& gap, const Sent& message, const Reader& reader) const {
  return gap.origin.empty() || gap.origin == message.origin ||
         is_hub_of(message.origin, gap.origin) || is_hub_of(reader.broker, gap.origin);
}

bool Facts::is_of_edge(const Reader& reader, const Report& gap) const {
  const std::string& at = gap.broker.empty() ? reader.broker : gap.broker;
  const std::string& edge = is_hub_of(at, gap.origin) ? at : gap.origin;
  if (!records_.hubs.contains(edge)) return false;
  const auto was_late = [&](Instant confirmed) {
    return confirmed <= gap.time && in_touch(edge, at, confirmed) > confirmed;
  };
  const auto stops_hub = [&](const Incident& stop) {
    return stop.from <= gap.time && is_hub_of(edge, stop.broker);
  };
  return std::ranges::any_of(reader.confirmations, was_late) ||
         may_have_failed_over(edge, gap.time) || any(Kind::stop, {}, stops_hub);
}

bool Facts::is_true(const Reader& reader, const Report& gap) const {
  const auto earlier = [&](const Incident& each) { return each.from <= gap.time; };
  switch (gap.cause) {
    case GapCause::origin_lost:
      return any(Kind::stop, gap.origin, earlier) || is_of_edge(reader, gap);
    case GapCause::origin_overflow:
      return could_fill(records_.destination_buffer, gap.origin, gap.time);
    case GapCause::slow_consumer:
      return could_fill(records_.client_buffer, {}, gap.time);
    case GapCause::retention:
      return std::ranges::any_of(records_.messages, [&](const Sent& message) {
        return message.durable && may_name(gap, message, reader) &&
               message.published <= gap.time - records_.retention;
      });
    case GapCause::session_lost:
      // An SDK client is also cut off when its buffer is full and it takes nothing.
      if (!reader.mqtt && could_fill(records_.client_buffer, {}, gap.time)) return true;
      return any(Kind::stop, gap.broker.empty() ? reader.broker : gap.broker,
                 [&](const Incident& stop) {
                   return earlier(stop) && (!reader.mqtt || damaged_sessions(stop));
                 });
    case GapCause::unreachable:
      return any(Kind::stop, {}, earlier) || any(Kind::outage, {}, earlier) ||
             any(Kind::birth, {}, [&](const Incident& birth) { return birth.until <= gap.time; });
    case GapCause::publisher_moved:
      return std::ranges::any_of(records_.hubs, [&](const auto& edge) {
        return edge.second.contains(gap.origin) && may_have_failed_over(edge.first, gap.time);
      });
    default:
      // No topic is timely, and no query runs.
      return false;
  }
}

bool Facts::erased(const Sent& message) const {
  return any(Kind::rollback, {}, [&](const Incident& rollback) {
    const bool had_it = rollback.broker == message.origin
                            ? message.acknowledged > rollback.from
                            : message.durable && is_hub_of(message.origin, rollback.broker);
    return had_it && message.published <= rollback.until;
  });
}

bool Facts::destroyed(const Sent& message, const Reader& reader) const {
  // An edge is no witness of its hub's store.
  const auto took_it = [&](const Incident& rollback) {
    return rollback.from <= message.acknowledged + catching_up &&
           message.published <= rollback.until;
  };
  if (reader.mqtt && is_hub_of(message.origin, reader.broker) &&
      any(Kind::rollback, reader.broker, took_it))
    return true;
  if (!erased(message)) return false;
  // Another broker can tell that the origin has restarted, and so can an SDK client.
  if (!message.durable) return reader.mqtt && reader.broker == message.origin;
  return records_.copies == 1 || any(Kind::rollback, {}, [&](const Incident& rollback) {
           return rollback.broker != message.origin && message.published <= rollback.until;
         });
}

bool Facts::left_no_trace(const Sent& message, const Reader& reader) const {
  return !records_.stores.contains(message.origin) && !records_.hubs.contains(message.origin) &&
         reader.broker != message.origin &&
         any(Kind::isolation, message.origin, [&](const Incident& isolation) {
           return isolation.from <= message.acknowledged && message.published <= isolation.until;
         });
}

bool Facts::retried_past_retention(const Sent& message, Instant time) const {
  const Instant outlived = message.published + records_.retention;
  // An edge's upload is a retry too, after either end has restarted.
  if (message.durable && time >= outlived && records_.hubs.contains(message.origin) &&
      any(Kind::stop, {}, [&](const Incident& stop) {
        return message.published <= stop.until && stop.until <= time &&
               (stop.broker == message.origin || is_hub_of(message.origin, stop.broker));
      }))
    return true;
  if (!message.durable || std::min(message.acknowledged, time) < outlived) return false;
  return any(Kind::stop, message.origin, [&](const Incident& stop) {
    return message.published <= stop.until && stop.until <= std::min(message.acknowledged, time);
  });
}

bool Facts::taken_for_repeat(const Sent& message) const {
  if (message.qos != 2 || message.packet_id == 0) return false;
  return any(Kind::rollback, message.origin, [&](const Incident& rollback) {
    if (message.acknowledged <= rollback.until) return false;
    bool in_use = false;
    for (const Sent& other : records_.messages) {
      if (&other == &message) break;
      if (other.publisher != message.publisher || other.packet_id != message.packet_id ||
          other.qos != 2)
        continue;
      if (other.published <= rollback.from && other.completed > rollback.from) in_use = true;
      if (other.published > rollback.until) in_use = false;
    }
    return in_use;
  });
}

}  // namespace plait::lab::sim::kept
