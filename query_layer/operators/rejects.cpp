#include "query_layer/operators/rejects.hpp"

#include <boost/algorithm/hex.hpp>
#include <boost/json/parse.hpp>

#include "protocol/base/text.hpp"
#include "query_layer/operators/json_text.hpp"

namespace plait::query_layer {
namespace {

/// Even with every byte escaped, this much fits a message.
constexpr std::size_t max_shown = 2 * MiB;
/// A value that only orders rows may stand for a time beyond the calendar.
constexpr EventTime last_time = std::chrono::sys_days(std::chrono::year(10'000) / 1 / 1);

/// Counts the row, and gives the start of its JSON.
std::string begin_reject(Table& out, Reject::Cause cause, std::optional<EventTime> time) {
  constexpr auto causes = std::to_array<std::pair<std::string_view, std::uint64_t Tally::*>>(
      {{"late", &Tally::late},
       {"unreadable", &Tally::unreadable},
       {"future", &Tally::future},
       {"oversized", &Tally::oversized}});
  const auto [name, count] = causes.at(static_cast<std::size_t>(cause));
  ++(out.tally().*count);
  std::string json = "{";
  append_name(json, "cause");
  append_json(json, name);
  if (time) {
    append_name(json, "time");
    append_json(json, ByteView(protocol::format_time(*time)));
  }
  return json;
}

void append_payload(std::string& json, ByteView payload) {
  if (payload.size() > max_shown) {
    append_name(json, "size");
    return append_json(json, protocol::Integer(payload.size()));
  }
  boost::json::error_code invalid;
  std::ignore = boost::json::parse(payload, invalid);
  if (!invalid) {
    // Copied and not written anew, so that every digit stays.
    append_name(json, "row");
    std::ranges::replace_copy_if(
        payload, std::back_inserter(json), [](char each) { return each == '\n' || each == '\r'; },
        ' ');
  } else if (protocol::is_utf8(payload)) {
    append_name(json, "text");
    append_json(json, payload);
  } else {
    append_name(json, "hex");
    append_json(json, ByteView(boost::algorithm::hex_lower(std::string(payload))));
  }
}

void append_cells(std::string& json, std::string_view name, ByteView cells) {
  if (cells.empty() || cells.size() > max_shown / 2) return;
  append_name(json, name);
  char before = '[';
  for (CellReader in(cells); !in.empty(); before = ',') {
    json += before;
    append_json(json, in.cell());
  }
  json += ']';
}

}  // namespace

void reject_message(Table& out, Reject::Cause cause, const Stamp& stamp,
                    std::optional<EventTime> time, ByteView topic, ByteView payload) {
  std::string json = begin_reject(out, cause, time);
  if (topic.starts_with(rejects_prefix)) return;
  append_name(json, "topic");
  append_json(json, topic);
  append_payload(json, payload);
  out.add_reject({stamp.spot, json + '}', cause});
}

void reject_row(Table& out, Reject::Cause cause, const TableRow& row) {
  const Stamp& stamp = row.stamp();
  const std::optional<EventTime> time = cause == Reject::Cause::late && stamp.time < last_time
                                            ? std::optional(stamp.time)
                                            : std::nullopt;
  if (stamp.details != nullptr && !stamp.details->topic.empty())
    return reject_message(out, cause, stamp, time, stamp.details->topic, stamp.details->payload);
  std::string json = begin_reject(out, cause, time);
  append_cells(json, "key", stamp.key);
  append_cells(json, "values", HeldRow::of(row).cells);
  out.add_reject({stamp.spot, json + '}', cause});
}

}  // namespace plait::query_layer
