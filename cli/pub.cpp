#include <algorithm>
#include <thread>

#include <fmt/format.h>

#include "cli/command.hpp"
#include "cli/connection.hpp"
#include "cli/output.hpp"
#include "cli/pacer.hpp"
#include "cli/pub_ids.hpp"
#include "cli/record_input.hpp"
#include "cli/typed_attributes.hpp"
#include "client/publisher.hpp"
#include "protocol/base/text.hpp"
#include "protocol/base/units.hpp"
#include "protocol/topic.hpp"
#include "protocol/topic_template.hpp"
#include "records/json_member.hpp"

namespace plait::cli {
namespace {

std::chrono::seconds parse_expiry(std::string_view text) {
  const Duration expiry = protocol::parse_duration(text);
  if (expiry < 1s || expiry % 1s != 0s)
    throw protocol::InputError("expected whole seconds, from 1s");
  return std::chrono::floor<std::chrono::seconds>(expiry);
}

PublishOptions publish_options(const Arguments& arguments) {
  const auto given = [&](std::string_view option) -> std::optional<std::string_view> {
    if (!arguments.has(option)) return std::nullopt;
    return arguments.text(option);
  };
  PublishOptions options{.retain = arguments.has("retain"),
                         .content_type = given("content-type"),
                         .response_topic = given("response-topic"),
                         .correlation_data = given("correlation")};
  if (options.response_topic) arguments.parsed("response-topic", protocol::check_topic);
  if (arguments.has("expiry")) options.expiry = arguments.parsed("expiry", parse_expiry);
  return options;
}

/// Publishes with the options given. It waits out back-pressure for ever, an absent broker until
/// --timeout.
class Writer {
 public:
  explicit Writer(const Arguments& arguments)
      : attributes_(attributes_from(arguments)),
        options_(publish_options(arguments)),
        timeout_(arguments.parsed("timeout", protocol::parse_duration)),
        pacer_(pacer_from(arguments)),
        client_(client_options(arguments, "pub")) {
    if (arguments.has("id"))
      options_.on_result = [this](const PublishResult& result) { results_.add(result); };
  }

  /// `id` is empty for none.
  void write(std::string_view topic, std::string_view payload, std::string_view id) {
    options_.id = id.empty() ? std::nullopt : std::optional(id);
    if (pacer_) std::this_thread::sleep_until(pacer_->next(std::chrono::steady_clock::now()));
    persist([&](Duration wait) {
      return client_.try_publish(topic, payload, attributes_, wait, options_);
    });
    ++written_;
  }

  /// Returns how many messages the broker has taken.
  std::uint64_t finish() {
    persist([&](Duration wait) { return client_.flush(wait); });
    // Every result has been told after this.
    client_.close();
    results_.check();
    results_.tell_duplicates();
    return written_;
  }

 private:
  static std::optional<Pacer> pacer_from(const Arguments& arguments) {
    if (!arguments.has("rate")) return std::nullopt;
    // Starting long ago puts the first message, whenever it comes, at the start of the schedule.
    return Pacer(arguments.number("rate", lowest_rate, highest_rate), Instant{}, 250ms);
  }

  template <class Attempt>
  void persist(Attempt attempt) {
    do {
      watch_connection();
    } while (!attempt(100ms));
  }

  void watch_connection() {
    const Instant now = std::chrono::steady_clock::now();
    if (now < next_look_) return;
    next_look_ = now + 100ms;
    // Throws if the broker has refused a message, so that a long input ends early.
    std::ignore = client_.flush(0s);
    results_.check();
    if (client_.unacknowledged() == 0 || client_.connection().connected) {
      away_since_ = never;
      return;
    }
    away_since_ = std::min(away_since_, now);
    if (now - away_since_ < timeout_) return;
    const std::uint64_t unknown = client_.close(0s).unacknowledged;
    throw std::runtime_error(
        fmt::format("gave up after {} without a broker; messages acknowledged: {}, not "
                    "acknowledged: {}; any further input was not sent",
                    protocol::format_duration(timeout_), written_ - unknown, unknown));
  }

  std::vector<Attribute> attributes_;
  PublishOptions options_;
  Duration timeout_;
  std::optional<Pacer> pacer_;
  IdResults results_;
  Client client_;
  std::uint64_t written_ = 0;
  Instant next_look_;
  Instant away_since_ = never;
};

std::string topic_for(const protocol::TopicTemplate& topics, std::string_view record,
                      const records::RecordReader& records) {
  try {
    std::vector<std::string> values;
    values.reserve(topics.names().size());
    for (const std::string& name : topics.names())
      values.push_back(records::member_text(record, name));
    return topics.fill(values);
  } catch (const protocol::InputError& error) {
    records.refuse(error.what());
  }
}

/// A topic retains one message, so all but the last of a file's would be lost.
void retain_only_record(const Arguments& arguments, const std::string& topic, const IdTemplate& ids,
                        records::RecordReader& records) {
  const std::optional<std::string> only(records.next());
  if (!only) return tell("the input holds no messages");
  if (records.next()) {
    Arguments::refuse("retain",
                      fmt::format("a topic keeps one message, and the file has several; name a "
                                  "column in the topic, as in {}",
                                  protocol::quote(topic + "/{id}")));
  }
  Writer writer(arguments);
  writer.write(topic, *only, ids.id_for(*only, records));
  writer.finish();
}

void publish_records(const Arguments& arguments) {
  const protocol::TopicTemplate topics(arguments.text("TOPIC"));
  const bool fixed = topics.names().empty();
  std::string topic = fixed ? topics.fill({}) : "";
  const IdTemplate ids =
      arguments.has("id") ? arguments.parsed("id", IdTemplate::parse) : IdTemplate();
  const bool replaces = fixed && arguments.has("retain");
  records::RecordReader records = open_records(arguments);
  if (replaces && arguments.has("file")) return retain_only_record(arguments, topic, ids, records);
  Writer writer(arguments);
  try {
    for (std::uint64_t count = 0; const auto payload = records.next(); ++count) {
      if (!fixed) topic = topic_for(topics, *payload, records);
      if (replaces && count == 1) tell("each message replaces the one before as the retained one");
      writer.write(topic, *payload, ids.id_for(*payload, records));
    }
  } catch (const protocol::InputError& error) {
    throw protocol::InputError(
        fmt::format("{}; messages published before it: {}", error.what(), writer.finish()));
  }
  if (writer.finish() == 0) tell("the input holds no messages");
}

Exit run_pub(const Arguments& arguments) {
  if (!arguments.has("MESSAGE")) {
    publish_records(arguments);
    return Exit::done;
  }
  protocol::check_topic(arguments.text("TOPIC"));
  refuse_record_options(arguments, "does not go with a MESSAGE");
  if (arguments.has("id")) arguments.parsed("id", client::check_id);
  Writer writer(arguments);
  writer.write(arguments.text("TOPIC"), arguments.text("MESSAGE"),
               arguments.has("id") ? arguments.text("id") : "");
  writer.finish();
  return Exit::done;
}

}  // namespace

Command pub_command() {
  return {
      .name = "pub",
      .summary = "Publish a message, or each line or row of a file",
      .details =
          "With no MESSAGE and no --file it reads standard input. A table gives one JSON\n"
          "object a row. A name in braces in TOPIC stands for that value of each record.\n"
          "It exits with 0 once the broker has acknowledged everything.",
      .syntax = with_connection_options(with_record_options(
          {{{"TOPIC"}, {.name = "MESSAGE", .required = false}},
           {{"file", "FILE", "Plain lines, JSON (.json, .jsonl) or a table (.csv, .tsv)"},
            attr_option,
            text_attr_option,
            {"retain", "", "Keep it for later subscribers; an empty MESSAGE deletes what is kept"},
            {"id", "ID",
             "Leave it out if this id was published before. For records, as in {order}"},
            {"content-type", "TYPE", "What the payload is, such as application/json"},
            {"response-topic", "TOPIC", "Where an answer should be published"},
            {"correlation", "TEXT", "For the answer to carry"},
            {"expiry", "DURATION", "How long it may be kept, in whole seconds"},
            {"rate", "N", "Messages a second"},
            {"timeout", "DURATION", "Give up when the broker is away for this long", "15s"}}})),
      .examples = {R"(plait pub flights/uk '{"altitude": 2900}' --attr source=radar)",
                   "plait pub flights/uk --file positions.csv --rate 500",
                   "plait pub 'ref/{id}' --file ref.csv --retain",
                   "tail -f app.log | plait pub logs/app"},
      .run = run_pub};
}

}  // namespace plait::cli
