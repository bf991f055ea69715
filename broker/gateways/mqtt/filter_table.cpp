#include "broker/gateways/mqtt/filter_table.hpp"

#include <boost/algorithm/string/predicate.hpp>

#include "protocol/base/text.hpp"
#include "protocol/base/units.hpp"
#include "protocol/moment.hpp"
#include "protocol/refusal.hpp"

namespace plait::broker::mqtt {
namespace {

/// Filters that wait for their SUBACK, and the packets that brought them.
constexpr std::size_t max_unanswered = 1'000'000;
constexpr std::size_t max_answers = 65'535;
/// Each filter of a packet gets its own copy of the `where` property.
constexpr std::size_t max_copied_size = 16 * MiB;

Reason reason_for(const protocol::InputError& error) {
  switch (protocol::Refusal::cause_of(error)) {
    case wire::RefusalCause::not_authorized:
      return Reason::not_authorized;
    case wire::RefusalCause::limit:
      return Reason::quota_exceeded;
    default:
      return Reason::bad_topic_filter;
  }
}

/// Takes `prefix`/LEVEL/ off the front, and returns the level.
std::optional<std::string_view> take_prefix(std::string_view& filter, std::string_view prefix,
                                            std::string_view level_name) {
  if (filter.substr(0, filter.find('/')) != prefix) return std::nullopt;
  const std::string_view rest = filter.substr(std::min(filter.size(), prefix.size() + 1));
  const std::size_t slash = rest.find('/');
  if (slash == 0 || slash == std::string_view::npos) {
    throw protocol::InputError(fmt::format("expected {}/{}/PATTERN", prefix, level_name));
  }
  const std::string_view level = rest.substr(0, slash);
  if (level.find_first_of("+#") != std::string_view::npos) {
    throw protocol::InputError(fmt::format(
        "the {} of {} holds a wildcard; write + as %2B and # as %23", level_name, prefix));
  }
  filter = rest.substr(slash + 1);
  return level;
}

/// Each is compiled alone first, so that an error points into the text as its author wrote it.
void narrow(std::string& filter, std::string_view further) {
  if (filter.empty() || further.empty()) {
    filter += further;
    return;
  }
  protocol::Filter::compile(filter);
  protocol::Filter::compile(further);
  filter = fmt::format("({}) AND ({})", filter, further);
}

bool read_switch(const Property& property) {
  const auto is = [&](std::string_view word) { return boost::iequals(property.text, word); };
  if (std::ranges::any_of(std::array{"", "1", "true", "yes", "on"}, is)) return true;
  if (std::ranges::any_of(std::array{"0", "false", "no", "off"}, is)) return false;
  throw protocol::InputError(fmt::format("the user property {} is true or false, not {}",
                                         protocol::quote(property.name),
                                         protocol::quote(property.text)));
}

durable::Replay read_replay(std::string_view from, WallTime now) {
  try {
    return {protocol::Position::parse(protocol::resolve_moment(from, now).value_or(Bytes(from)))};
  } catch (const protocol::InputError& error) {
    throw protocol::InputError(fmt::format(
        R"(the user property "from" is earliest, a time, an age or a position: {})", error.what()));
  }
}

/// What the user properties `where`, `budget`, `from` and `latest` ask of every filter in a
/// SUBSCRIBE.
Wanted read_requested(const PropertyList& properties, WallTime now) {
  Wanted requested;
  bool filtered = false;
  properties.for_each([&](const Property& property) {
    const auto is = [&](std::string_view name) { return boost::iequals(property.name, name); };
    const auto check_once = [&](bool given) {
      if (!given) return;
      throw protocol::InputError(
          fmt::format("the user property {} is given twice", protocol::quote(property.name)));
    };
    if (is("latest")) {
      requested.latest = read_switch(property);
    } else if (is("where")) {
      check_once(std::exchange(filtered, true));
      requested.interest.filter = property.text;
    } else if (is("budget")) {
      check_once(requested.budget.has_value());
      requested.budget = protocol::check_budget(protocol::parse_duration(property.text));
    } else if (is("from")) {
      check_once(requested.replay.has_value());
      requested.replay = read_replay(property.text, now);
    }
  });
  return requested;
}

/// Parses [$share/GROUP/][$where/EXPR/]PATTERN. Throws InputError.
Wanted read_topic_filter(std::string_view filter, Wanted requested) {
  requested.group = take_prefix(filter, "$share", "GROUP").value_or("");
  if (const auto expression = take_prefix(filter, "$where", "EXPR")) {
    const std::optional<std::string> decoded = protocol::percent_decoded(*expression);
    if (!decoded) throw protocol::InputError("the EXPR of $where has a stray %; write it as %25");
    narrow(requested.interest.filter, *decoded);
  }
  if (filter.starts_with("$share/") || filter.starts_with("$where/")) {
    throw protocol::InputError("expected $share/GROUP/$where/EXPR/PATTERN, in that order");
  }
  requested.interest.pattern = filter;
  return requested;
}

}  // namespace

void FilterTable::handle_subscribe(const Subscribe& packet, WallTime now) {
  if (unanswered_ >= max_unanswered || answers_.size() >= max_answers) {
    throw Violation(Reason::quota_exceeded,
                    fmt::format("over {} of its packets or {} of its filters await their SUBACK",
                                max_answers, max_unanswered));
  }
  if (packet.entries.size() * packet.properties.size() > max_copied_size) {
    throw Violation(Reason::quota_exceeded,
                    fmt::format("the properties of a SUBSCRIBE, times its topic filters, are over "
                                "the limit of {} MiB",
                                max_copied_size / MiB));
  }
  request_ = std::make_unique<Request>(Request{true, packet.id});
  for (const auto& [filter, options] : packet.entries)
    request_->filters.emplace_back(filter, options);
  request_->identifier = packet.properties.number(PropertyId::subscription_id).value_or(0);
  try {
    request_->requested = read_requested(packet.properties, now);
  } catch (const protocol::InputError& error) {
    request_->fault = error.what();
  }
  unanswered_ += packet.entries.size();
  answers_.push_back({packet.id});
}

void FilterTable::handle_unsubscribe(const Unsubscribe& packet) {
  request_ = std::make_unique<Request>(Request{false, packet.id});
  for (const std::string_view filter : packet.filters)
    request_->filters.emplace_back(filter, SubscriptionOptions{});
}

void FilterTable::serve(const Channel& channel, qos::Slice& slice,
                        const std::function<void(GroupId)>& leaving, Instant now) {
  for (Request& request = *request_; request.served < request.filters.size(); ++request.served) {
    if (slice.over()) return;
    const auto [filter, options] = std::move(request.filters[request.served]);
    slice.spend(qos::Slice::per_interest(filter.size() + request.requested.interest.filter.size()));
    request.subscribes ? serve_subscribe(filter, options, now)
                       : request.reasons.push_back(unsubscribe(filter, leaving));
  }
  const std::unique_ptr<Request> request = std::move(request_);
  unsaved_.require();
  send_answers(&channel);
  if (request->subscribes) return;
  channel.send(connections_, [&](Bytes& out) {
    return channel.encoder.answer(out, PacketType::unsuback, request->packet, request->reasons);
  });
}

void FilterTable::serve_subscribe(const std::string& filter, SubscriptionOptions options,
                                  Instant now) {
  Answer& answer = answers_.back();
  SubscriptionId id{};
  auto reason = Reason{options.qos};
  try {
    if (filter == notices_topic) {
      notices_ = std::min<std::uint8_t>(options.qos, 1);
      reason = Reason{*notices_};
    } else {
      id = subscribe(filter, options, now);
    }
  } catch (const protocol::InputError& error) {
    reason = reason_for(error);
    if (answer.cause.empty()) answer.cause = protocol::printable(error.what());
  }
  answer.reasons.push_back(reason);
  answer.subscriptions.push_back(id);
}

void FilterTable::keep_notice(std::string notice) {
  if (!notices_) return;
  kept_notices_.push_back(std::move(notice));
  unsaved_.require();
}

void FilterTable::save(stored::SessionT& record) const {
  if (notices_) record.notices = static_cast<std::int8_t>(*notices_);
  record.untold = kept_notices_;
}

void FilterTable::restore(const stored::SessionT& record) {
  if (record.notices >= 0) notices_ = static_cast<std::uint8_t>(record.notices);
  kept_notices_ = record.untold;
}

void FilterTable::restore(SubscriptionId id, const stored::SubscriptionT& record, Instant now) {
  last_id_ = std::max(last_id_, static_cast<std::uint32_t>(id));
  Wanted wanted = read_topic_filter(record.topic_filter, {});
  wanted.interest.filter = record.condition;
  if (record.budget_us != 0) wanted.budget = protocol::from_micros(record.budget_us);
  wanted.retained = false;
  wanted.no_local = record.no_local;
  wanted.at_most_once = record.qos == 0;
  wanted.restored = true;
  wanted.latest = record.latest;
  wanted.owed_unmatched = record.own;
  if (wanted.group.empty() && record.qos > 0 && !record.position.empty())
    wanted.replay = {.from = protocol::Position::parse(record.position), .resumed = true};
  const GroupId group = manager_.replace(session_, id, std::move(wanted), now).group;
  const Entry& entry = entries_[id] = {record.topic_filter,
                                       {record.qos, record.no_local, record.retain_as_published},
                                       record.identifier,
                                       group,
                                       true};
  by_filter_.emplace(entry.filter, id);
}

SubscriptionId FilterTable::subscribe(const std::string& filter, SubscriptionOptions options,
                                      Instant now) {
  if (!request_->fault.empty()) throw protocol::InputError(request_->fault);
  const auto old = by_filter_.find(filter);
  const bool fresh = old == by_filter_.end();
  Wanted wanted = read_topic_filter(filter, request_->requested);
  wanted.retained =
      !wanted.replay && (options.retain_handling == RetainHandling::always ||
                         (options.retain_handling == RetainHandling::if_new && fresh));
  // Many clients subscribe again at each connection. Their session goes on where it was.
  if (!fresh) wanted.replay.reset();
  wanted.no_local = options.no_local;
  wanted.at_most_once = options.qos == 0;

  SubscriptionId id = fresh ? SubscriptionId::none : old->second;
  while (fresh && (id == SubscriptionId::none || entries_.contains(id))) {
    id = SubscriptionId{++last_id_};
  }
  const GroupId group = manager_.replace(session_, id, std::move(wanted), now).group;

  Entry& entry = entries_[id];
  if (fresh) by_filter_.emplace(entry.filter = filter, id);
  entry.options = options;
  entry.identifier = request_->identifier;
  entry.group = group;
  entry.confirmed = false;
  unsaved_.require(id);
  return id;
}

Reason FilterTable::unsubscribe(std::string_view filter,
                                const std::function<void(GroupId)>& leaving) {
  bool existed = filter == notices_topic && std::exchange(notices_, std::nullopt).has_value();
  if (const auto found = by_filter_.find(filter); found != by_filter_.end()) {
    existed = true;
    const SubscriptionId id = found->second;
    if (const GroupId group = remove(id).group; group != GroupId::none) leaving(group);
    manager_.unsubscribe(session_, id, {session_.outbox.written() + 1});
  }
  return existed ? Reason::success : Reason::no_subscription_existed;
}

FilterTable::Entry FilterTable::remove(SubscriptionId id) {
  auto node = entries_.extract(id);
  by_filter_.erase(node.mapped().filter);
  unsaved_.require(id);
  return std::move(node.mapped());
}

void FilterTable::handle_confirmed(const Channel* channel, SubscriptionId id) {
  // Its position in the durable topics is known only now.
  if (!std::exchange(entries_.at(id).confirmed, true)) unsaved_.require(id);
  send_answers(channel);
}

std::string FilterTable::handle_revoked(const Channel* channel, SubscriptionId id,
                                        const std::string& reason) {
  for (Answer& answer : answers_) {
    for (std::size_t at = 0; at < answer.subscriptions.size(); ++at) {
      if (answer.subscriptions[at] != id) continue;
      answer.reasons[at] = Reason::not_authorized;
      answer.cause = reason;
    }
  }
  Entry entry = remove(id);
  send_answers(channel);
  return std::move(entry.filter);
}

void FilterTable::handle_detached() {
  answers_.clear();
  unanswered_ = 0;
  request_.reset();
}

void FilterTable::handle_end() {
  manager_.deferred_free().take(by_filter_);
  manager_.deferred_free().take(entries_);
}

const FilterTable::Entry* FilterTable::find(SubscriptionId id) const {
  const auto found = entries_.find(id);
  return found == entries_.end() ? nullptr : &found->second;
}

void FilterTable::send_answers(const Channel* channel) {
  for (; channel != nullptr && !answers_.empty(); answers_.pop_front()) {
    Answer& answer = answers_.front();
    for (; answer.settled < answer.subscriptions.size(); ++answer.settled) {
      const Entry* entry = find(answer.subscriptions[answer.settled]);
      if (entry != nullptr && !entry->confirmed) return;
    }
    if (request_ && request_->subscribes && answers_.size() == 1) return;
    unanswered_ -= answer.reasons.size();
    channel->send(connections_, [&](Bytes& out) {
      return channel->encoder.answer(out, PacketType::suback, answer.packet, answer.reasons,
                                     answer.cause);
    });
  }
}

}  // namespace plait::broker::mqtt
