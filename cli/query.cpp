#include <set>

#include <boost/json/parse.hpp>
#include <boost/json/value_from.hpp>
#include <boost/json/value_to.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cli/connection.hpp"
#include "cli/field_warnings.hpp"
#include "cli/listening.hpp"
#include "cli/output.hpp"
#include "cli/query_run.hpp"
#include "cli/record_input.hpp"
#include "cli/report_cells.hpp"
#include "cli/reports.hpp"
#include "protocol/base/text.hpp"
#include "protocol/base/units.hpp"
#include "protocol/topic.hpp"
#include "query_layer/sql/parts.hpp"
#include "records/report_json.hpp"

namespace plait::cli {
namespace {

/// Plans it here, so that a mistake is shown under the statement and needs no broker.
query_layer::StepPtr plan_statement(const std::string& sql,
                                    std::optional<std::string_view> into = {}) {
  try {
    query_layer::StepPtr plan = query_layer::plan_query(sql);
    if (into) query_layer::refuse_feedback(*plan, sql, *into);
    return plan;
  } catch (const protocol::ExpressionError& error) {
    throw protocol::InputError(
        fmt::format("{}\n{}", error.what(), protocol::point_at(sql, error.offset())));
  }
}

query_layer::TimeOptions time_options(const Arguments& arguments) {
  const auto parse = [](std::string_view text) {
    return query_layer::check_wait(protocol::parse_duration(text));
  };
  return {arguments.parsed("lateness", parse), arguments.parsed("idle", parse),
          arguments.parsed("corrections", parse)};
}

Client connect_for_query(const Arguments& arguments) {
  return Client(client_options(arguments, "query"));
}

Exit create_query(const Arguments& arguments) {
  arguments.parsed("into", protocol::check_topic);
  plan_statement(arguments.text("SQL"), arguments.text("into"));
  const auto [lateness, idle, corrections] = time_options(arguments);
  Client client = connect_for_query(arguments);
  client.create_query(arguments.text("NAME"), arguments.text("SQL"), arguments.text("into"),
                      {.lateness = lateness,
                       .idle = idle,
                       .on = arguments.has("on") ? arguments.text("on") : "",
                       .from = moment_in(arguments, "from"),
                       .corrections = corrections});
  std::string place;
  const Json plan =
      boost::json::parse(client.request("query explain", {{"name", arguments.text("NAME")}}));
  for (const Json& part : elements(plan, "parts")) {
    if (elements(part, "voters").empty()) place = " at edge " + shown(part, "broker");
  }
  tell(fmt::format("query {} is running{}, with its results on {}", arguments.text("NAME"), place,
                   protocol::quote(arguments.text("into"))));
  return Exit::done;
}

Exit run_statement(const Arguments& arguments) {
  const query_layer::StepPtr plan = plan_statement(arguments.text("SQL"));
  if (arguments.has("spread")) query_layer::plan_part(arguments.text("SQL"), {2, 0});
  return arguments.has("file")
             ? run_over_file(arguments, plan, time_options(arguments))
             : run_live(arguments, arguments.text("SQL"), time_options(arguments));
}

Exit list_queries(const Arguments& arguments) {
  const std::string answer = connect_for_query(arguments).list_queries();
  write_output(arguments.has("json") ? answer + '\n' : queries_report(answer));
  return Exit::done;
}

Exit explain_query(const Arguments& arguments) {
  const std::string& subject = arguments.text("NAME|SQL");
  const bool statement = subject.find_first_of(" \t\n\"*") != std::string::npos;
  const boost::json::value plan =
      statement ? boost::json::object{{"sql", subject},
                                      {"steps", boost::json::value_from(query_layer::describe_plan(
                                                    *plan_statement(subject)))}}
                : boost::json::parse(connect_for_query(arguments).explain_query(subject));
  std::string text;
  for (const std::string& step :
       boost::json::value_to<std::vector<std::string>>(plan.at("steps"))) {
    text += protocol::printable(step, protocol::max_statement_size) + '\n';
  }
  const std::string json = records::json_text(plan);
  write_output(arguments.has("json") ? json + '\n' : text + placement_report(json));
  return Exit::done;
}

Exit drop_query(const Arguments& arguments) {
  connect_for_query(arguments).drop_query(arguments.text("NAME"));
  return Exit::done;
}

std::vector<Command> query_actions() {
  const Option lateness{"lateness", "DURATION",
                        "How long a first result waits for events that are behind the newest",
                        "1s"};
  const Option corrections{"corrections", "DURATION",
                           "How long a closed window can be corrected; 0s for never", "1h"};
  const Option idle{"idle", "DURATION",
                    "After this much silence, event time runs on with the clock", "5s"};
  return {
      {.name = "query create",
       .summary = "Start a query that publishes its results, and wait until it is receiving",
       .syntax = with_connection_options(
           {{{"NAME"}, {"SQL"}},
            {{.name = "into", .value = "TOPIC", .help = "Where its results go", .required = true},
             lateness,
             idle,
             corrections,
             from_option,
             {"on", "BROKER", "The broker that starts it, and keeps it while it can"}}}),
       .examples =
           {R"(plait query create low 'SELECT * FROM "flights/#" WHERE altitude < 3000' --into alerts/low)"},
       .run = create_query},
      {.name = "query run",
       .summary = "Print a query's results as JSON lines, live, over history or over a file",
       .details =
           "A file stands in for every topic of the statement, and needs no broker. Over a file or "
           "with --until, the rows may be in any order, and only final results are printed.",
       .syntax = with_connection_options(with_record_options(
           {{{"SQL"}},
            {{"file", "FILE", "JSON Lines or a table (.csv, .tsv); - is standard input"},
             lateness,
             idle,
             corrections,
             from_option,
             {"until", "WHEN", "Read only durable messages from before this time, or now, and end"},
             {"spread", "", "With --until, run a keyed query's partitions on several brokers"},
             {"follow", "",
              "With --file, the input has no end: give results as it comes, and revise them"},
             {"count", "N", "End after this many results"},
             {"memory", "SIZE",
              "With --file, the limit for the query's state (default 256MiB)"}}})),
       .examples =
           {R"(plait query run 'SELECT callsign, altitude FROM "flights/#"')",
            R"(plait query run --file flights.csv "SELECT COUNT(*) FROM f GROUP BY TUMBLE(ts, INTERVAL '1' HOUR), dest")"},
       .run = run_statement},
      {.name = "query list",
       .summary = "Show the queries with their rates, lag, state and errors",
       .syntax = with_connection_options({{}, {{"json", "", "Print a JSON array"}}}),
       .examples = {"plait query list"},
       .run = list_queries},
      {.name = "query explain",
       .summary = "Show the steps of a query or a statement, and where each part runs and why",
       .details = "Rows flow from the bottom up. A statement needs no broker.",
       .syntax = with_connection_options({{{"NAME|SQL"}}, {{"json", "", "Print a JSON object"}}}),
       .examples = {"plait query explain low"},
       .run = explain_query},
      {.name = "query drop",
       .summary = "Stop a query and forget it",
       .syntax = with_connection_options({{{"NAME"}}, {}}),
       .examples = {"plait query drop low"},
       .run = drop_query},
  };
}

}  // namespace

std::string queries_report(std::string_view json) {
  const Json queries = boost::json::parse(json);
  Cells rows{{"NAME", "STATE", "BROKER", "BACKUP", "INTO", "IN/S", "OUT/S", "LAG", "MEMORY", "LATE",
              "UNREADABLE"}};
  std::string remarks;
  for (const Json& query : queries.as_array()) {
    std::set<std::string> backups;
    for (const Json& part : elements(query, "parts")) backups.insert(shown(part, "backup"));
    const std::string name = shown(query, "name");
    rows.push_back({name, shown(query, "state"), shown_list(query, "brokers", ","),
                    fmt::to_string(fmt::join(backups, ",")), shown(query, "into"),
                    shown(query, "rows_in_per_s"), shown(query, "rows_out_per_s"),
                    shown_millis(query, "lag_ms"), shown_bytes(query, "state_bytes"),
                    shown(query, "late"), shown(query, "unreadable")});
    for (const auto& [count, what] : {std::pair("future", "rows from the future left out"),
                                      {"oversized", "results too large to publish"},
                                      {"lost", "messages lost in gaps"}}) {
      if (member(query, count).is_number() && member(query, count) != 0)
        remarks += fmt::format("{}: {}: {}\n", name, what, shown(query, count));
    }
    if (const Json& skews = member(query, "clock_skew_ms"); skews.is_object()) {
      for (const auto& [site, skew] : skews.get_object())
        remarks +=
            fmt::format("{}: {}\n", name, describe_skew(site, skew.to_number<std::int64_t>()));
    }
    for (const Json& site : elements(query, "waiting_for"))
      remarks += fmt::format("{}: it waits for {}, which cannot be reached\n", name, shown(site));
    if (member(query, "protected") == false && !backups.contains("-"))
      remarks += fmt::format("{}: its backup could not yet take over without a gap\n", name);
    for (const std::string& warning : field_warnings(query))
      remarks += fmt::format("{}: {}\n", name, warning);
    if (!member(query, "error").is_null())
      remarks += fmt::format("{}: {}\n", name, shown(query, "error"));
  }
  if (rows.size() == 1) return "There are no queries.\n";
  return aligned(rows) + (remarks.empty() ? "" : '\n' + remarks);
}

std::string placement_report(std::string_view json) {
  const Json plan = boost::json::parse(json);
  std::string text;
  for (const Json& part : elements(plan, "parts")) {
    const bool whole = elements(plan, "parts").size() == 1;
    text += fmt::format(
        "\n{} on {}, because {}.\n  backup: {}\n  voters: {} (epoch {})\n",
        whole
            ? "It runs"
            : fmt::format("The part with partitions {} runs", shown_list(part, "partitions", ", ")),
        shown(part, "broker"), shown(part, "reason"),
        member(part, "backup").is_null() ? "none" : shown(part, "backup"),
        elements(part, "voters").empty() ? "none" : shown_list(part, "voters", ", "),
        shown(part, "epoch"));
  }
  return text;
}

Command query_command() {
  return {
      .name = "query",
      .summary = "Run continuous SQL on the brokers, or over a file",
      .examples =
          {R"(plait query create low 'SELECT * FROM "flights/#" WHERE altitude < 3000' --into alerts/low)",
           "plait query list"},
      .actions = query_actions()};
}

}  // namespace plait::cli
