// `topic set` and `topic rm`. A change that shortens a retention first asks the holders of the
// pattern's logs what they would delete, and needs the argument `force` unless that is nothing.

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value_from.hpp>
#include <boost/json/value_to.hpp>
#include <fmt/ranges.h>

#include "broker/node/admin/reports.hpp"
#include "protocol/base/text.hpp"
#include "protocol/base/units.hpp"
#include "records/report_json.hpp"

namespace plait::broker::admin {
namespace {

constexpr Duration count_timeout = 3s;

std::string log_text(LogId log) {
  return fmt::format("{:x}", static_cast<std::uint64_t>(log));
}

qos::PolicyFields fields_in(const wire::RequestT& request) {
  qos::PolicyFields fields;
  for (const std::string_view field : qos::policy_fields) {
    if (const auto value = find_argument(request, field)) fields[field] = *value;
  }
  return fields;
}

class TopicChange {
 public:
  /// Throws InputError if the change is not valid.
  TopicChange(Layers& layers, Caller caller, wire::RequestT request)
      : layers_(layers),
        caller_(std::move(caller)),
        request_(std::move(request)),
        pattern_(argument(request_, "pattern")) {
    if (removes()) return;
    qos::PolicyFields fields = fields_in(request_);
    if (fields.contains("delivery") &&
        qos::parse_delivery(fields["delivery"]) == qos::Delivery::durable &&
        !layers.storage.present()) {
      throw protocol::InputError(fmt::format(
          "a durable topic needs a data_dir, and broker {} has none", layers.overlay.self().name));
    }
    qos::check_override(layers.overlay.registry(), from_file(), pattern_, fields);
    overrides_ = qos::overrides_of(layers.overlay.registry(), pattern_);
    for (const auto& [field, value] : fields) overrides_[std::string(field)] = value;
  }

  void start(Now now) const {
    if (!concerns_retention()) return apply(std::nullopt, now.wall);
    std::set<LogId> logs;
    std::set<BrokerId> hosts;
    for (const auto& [log, record] : layers_.logs.logs()) {
      if (record.pattern != pattern_ || !(removes() || shortens(record) || forced())) continue;
      logs.insert(log);
      for (const std::string& holder : record.holders) hosts.insert(protocol::broker_id(holder));
    }
    if (hosts.empty() || forced()) return apply(logs, now.wall);
    layers_.inquiries.check_room();
    layers_.inquiries.ask(
        {std::move(hosts),
         {.name = pattern_,
          .overrides = boost::json::serialize(boost::json::value_from(overrides_))},
         count_timeout,
         qos::Inquiries::any_answer,
         std::bind_front(&TopicChange::conclude, *this)},
        now.steady);
  }

 private:
  [[nodiscard]] bool removes() const { return request_.command == "topic rm"; }
  [[nodiscard]] bool forced() const { return find_argument(request_, "force").has_value(); }
  [[nodiscard]] const std::vector<qos::Policy>& from_file() const {
    return layers_.options.qos.policies;
  }

  [[nodiscard]] bool concerns_retention() const {
    if (removes()) return !qos::overrides_of(layers_.overlay.registry(), pattern_).empty();
    const qos::PolicyFields fields = fields_in(request_);
    return fields.contains("retention") || fields.contains("retention_size") ||
           fields.contains("delivery");
  }

  /// A log whose topic ceases to be durable keeps the retention that it had.
  [[nodiscard]] bool shortens(const durable::LogRecord& record) const {
    const qos::Policy policy = qos::overridden_policy(from_file(), pattern_, overrides_);
    return policy.delivery == qos::Delivery::durable &&
           durable::keeps_less(policy.retention, record.retention);
  }

  /// The most that any holder would delete. Nothing unless those that can tell have answered.
  static std::optional<std::uint64_t> count_for(LogId log, const durable::LogRecord& record,
                                                const boost::json::object& reports) {
    std::optional<std::uint64_t> most;
    for (const std::string& holder : record.holders) {
      const boost::json::value* report = reports.if_contains(holder);
      const boost::json::value* count =
          report != nullptr ? report->get_object().if_contains(log_text(log)) : nullptr;
      if (count != nullptr && count->is_int64()) {
        most = std::max(most.value_or(0), static_cast<std::uint64_t>(count->get_int64()));
      } else if (record.open() && holder == record.origin) {
        return std::nullopt;
      }
    }
    return most;
  }

  void conclude(const boost::json::object& reports, Now now) const {
    try {
      std::uint64_t total = 0;
      std::set<LogId> logs;
      std::set<std::string> silent;
      for (const auto& [log, record] : layers_.logs.logs()) {
        if (record.pattern != pattern_) continue;
        if (const std::optional<std::uint64_t> count = count_for(log, record, reports)) {
          total += *count;
          logs.insert(log);
        } else if (shortens(record) && !record.holders.empty()) {
          silent.insert(record.holders.front());
        }
      }
      if (total == 0 && silent.empty()) return apply(logs, now.wall);
      caller_.reply(Outcome::failed, refusal(total, silent));
    } catch (const protocol::InputError& error) {
      caller_.reply(outcome_of(error), error.what());
    }
  }

  [[nodiscard]] std::string refusal(std::uint64_t total,
                                    const std::set<std::string>& silent) const {
    std::string text = fmt::format("this would delete about {} stored {} of {}", total,
                                   total == 1 ? "message" : "messages", protocol::quote(pattern_));
    if (!silent.empty()) {
      text += fmt::format(", and an unknown number at {}, which cannot be reached",
                          fmt::join(silent, ", "));
    }
    return text + "; nothing was changed, and --force does it";
  }

  void apply(const std::optional<std::set<LogId>>& consenting, WallTime now) const {
    if (consenting) durable::give_consent(layers_.overlay, pattern_, overrides_, *consenting, now);
    if (removes()) {
      qos::remove_override(layers_.overlay, from_file(), pattern_, now);
    } else {
      qos::set_override(layers_.overlay, from_file(), pattern_, fields_in(request_), now);
    }
    caller_.reply_once_saved(layers_.metadata, topics_report(layers_, *caller_.rights));
  }

  Layers& layers_;
  Caller caller_;
  wire::RequestT request_;
  std::string pattern_;
  /// The pattern's overrides after the change.
  qos::Overrides overrides_;
};

}  // namespace

void change_topic(Layers& layers, const Caller& caller, const wire::RequestT& request, Now now) {
  TopicChange(layers, caller, request).start(now);
}

boost::json::object report_doomed(Layers& layers, const wire::HostQueryT& asked, Instant now) {
  qos::Overrides overrides;
  try {
    overrides = boost::json::value_to<qos::Overrides>(boost::json::parse(asked.overrides));
  } catch (const std::exception&) {
    throw protocol::WireError("a question about a policy is malformed");
  }
  boost::json::object counts;
  for (const auto& [log, count] : layers.log_cleaner.doomed(asked.name, overrides, now))
    counts[log_text(log)] = static_cast<std::int64_t>(count);
  boost::json::object report;
  report[layers.overlay.self().name] = std::move(counts);
  return report;
}

std::string topics_report(Layers& layers, const Rights& rights) {
  boost::json::array topics;
  for (const auto& [pattern, entry] :
       qos::effective_policies(layers.options.qos.policies, layers.overlay.registry())) {
    const qos::Policy& policy = entry.policy;
    const auto may = [&](Action action) { return rights.allows_part(action, policy.pattern); };
    if (!rights.allows(Action::admin, "#") &&
        std::ranges::none_of(std::array{Action::admin, Action::publish, Action::subscribe}, may))
      continue;
    const bool durable = policy.delivery == qos::Delivery::durable;
    const auto [age, size] = policy.retention;
    topics.push_back(boost::json::object{
        {"pattern", pattern},
        {"budget_ms", records::millis_or_null(policy.budget.value_or(0s))},
        {"routing", to_string(policy.routing)},
        {"paths",
         policy.has_paths() ? boost::json::value(policy.path_count()) : boost::json::value()},
        {"delivery", to_string(policy.delivery)},
        {"retention", durable && age > 0s ? boost::json::value(protocol::format_duration(age))
                                          : boost::json::value()},
        {"retention_size", durable && size > 0 ? boost::json::value(size) : boost::json::value()},
        {"copies", durable ? boost::json::value(policy.copies) : boost::json::value()},
        {"ack_timeout", durable ? boost::json::value(protocol::format_duration(policy.ack_timeout))
                                : boost::json::value()},
        {"max_deliveries",
         durable ? boost::json::value(policy.max_deliveries) : boost::json::value()},
        {"in_file", entry.in_file},
        {"overridden", entry.overridden}});
  }
  return records::json_text(topics);
}

}  // namespace plait::broker::admin
