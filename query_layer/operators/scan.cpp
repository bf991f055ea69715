// Turns messages into rows, and keeps the topic's time. A revised result of another query becomes
// the retraction of the row that it replaces, and the insertion of its own.
#include <cmath>

#include "protocol/properties.hpp"
#include "query_layer/operators/event_clock.hpp"
#include "query_layer/operators/json_text.hpp"
#include "query_layer/operators/kinds.hpp"
#include "query_layer/operators/leeway.hpp"
#include "query_layer/operators/marks.hpp"
#include "query_layer/operators/rejects.hpp"

namespace plait::query_layer {
namespace {

/// In place of an optional, whose copies cost a twentieth of a windowed query.
constexpr EventTime no_time = EventTime::min();

bool is_in_message(const protocol::Field& field) {
  return field.source == protocol::Field::Source::message;
}

/// Nothing unless the message is a revised result. NULL if what it replaces was too large to tell.
std::optional<protocol::Value> replaced_by(const protocol::MessageView& result) {
  const std::optional<protocol::Attribute> first =
      protocol::AttributeReader(result.attributes).next();
  return first && first->name == protocol::replaces_attribute ? std::optional(first->value)
                                                              : std::nullopt;
}

class ScanOperator final : public Operator {
 public:
  ScanOperator(const Scan& scan, const Setup& setup)
      : scan_(scan),
        bounded_(setup.sorting.has_value()),
        clock_(setup.time),
        leeway_(bounded_ ? 0s : setup.time.corrections),
        reads_content_(std::ranges::any_of(scan.fields, is_in_message)) {}

  void take(const Piece& piece, Table& out) override {
    const News& news = std::get<News>(piece.chunk->content);
    now_ = piece.chunk->clock;
    if (const auto* messages = std::get_if<Messages>(&news)) {
      take_messages(*messages, piece, out);
    } else if (const auto* loss = std::get_if<Loss>(&news)) {
      lose(std::max<std::uint64_t>(loss->count, 1), out);
    } else if (std::holds_alternative<End>(news)) {
      clock_.handle_end();
    } else if (const auto* outlook = std::get_if<Outlook>(&news)) {
      leeway_.handle_outlook(*outlook, reached());
    } else if (bounded_) {
      // Its time is that of its sorted rows.
    } else if (const auto* watermark = std::get_if<Watermark>(&news)) {
      clock_.listen_to(watermark->source, now_);
      clock_.observe(watermark->time);
    } else if (const auto* quiet = std::get_if<Quiet>(&news)) {
      clock_.handle_quiet(*quiet);
    } else {
      clock_.handle_tick(std::get<Tick>(news), now_);
    }
  }

  [[nodiscard]] Progress progress() const override { return leeway_.apply_to(clock_.progress()); }

  void save(CellWriter& out) const override {
    clock_.save(out);
    leeway_.save(out);
    out.real(order_scale_);
  }
  void restore(CellReader& in) override {
    clock_.restore(in);
    if (in.format() == 1) return;
    leeway_.restore(in);
    order_scale_ = in.real();
  }

 private:
  [[nodiscard]] EventTime reached() const { return clock_.progress().watermark; }

  void lose(std::uint64_t count, Table& out) {
    out.tally().lost += count;
    clock_.handle_loss();
  }

  void take_messages(const Messages& messages, const Piece& piece, Table& out) {
    const protocol::Batch& batch = *messages.batch;
    const WallTime published = batch.taken() - messages.skew;
    if (!messages.retained && piece.begin == 0)
      leeway_.note_clock(std::min(batch.taken(), published), now_);
    // A broker's clock that is slow is no reason to doubt its devices.
    latest_clock_ = std::max(batch.taken(), published);
    listening_ = false;
    const Spot first = messages.spot();
    std::size_t place = 0;
    messages.wanted.for_each([&](std::size_t index) {
      ++place;
      if (place <= piece.begin || place > piece.end) return;
      const Stamp stamp{.moment = published + Duration(index),
                        .id = combine(RowId{first.stream}, first.position + index),
                        .spot = {first.stream, first.position + index}};
      const protocol::MessageView message = batch.message(index);
      if (batch.holds_results()) return read_result(messages, message, stamp, out);
      if (scan_.retained && message.retain && message.payload.empty())
        return delete_retained(message.topic, stamp, out);
      fields_.load(batch, index);
      read(messages, message, stamp, {}, out);
    });
  }

  static void delete_retained(std::string_view topic, Stamp stamp, Table& out) {
    const Details details{.retained_on = protocol::stable_hash(topic)};
    stamp.details = &details;
    stamp.change = Change::deletion;
    stamp.partition = every_partition;
    for (std::size_t at = 0; at < out.width(); ++at) out.set(at, {});
    out.finish_row(stamp);
  }

  void read_result(const Messages& messages, const protocol::MessageView& message, Stamp stamp,
                   Table& out) {
    const auto read_version = [&](ByteView json, const MarkedResult& result,
                                  std::uint64_t next_revision) {
      const protocol::MessageView version{.topic = message.topic, .payload = json};
      fields_.load(version, messages.batch->taken());
      stamp.incomplete = result.marks.incomplete;
      unmarked_ = result.members;
      read(messages, version, stamp,
           {.revision = result.marks.revision, .next_revision = next_revision}, out);
      unmarked_ = {};
    };
    const std::optional<protocol::Value> replaced = replaced_by(message);
    const MarkedResult result = read_marks(message.payload, replaced.has_value());
    stamp.revisable = true;
    if (const auto* old = replaced ? std::get_if<ByteView>(&*replaced) : nullptr;
        old != nullptr && !old->empty()) {
      stamp.change = Change::retraction;
      read_version(*old, read_marks(*old, result.marks.revision > 1), result.marks.revision);
      stamp.change = Change::insertion;
    } else if (replaced && old == nullptr) {
      lose(1, out);
    }
    if (!result.marks.deleted) read_version(message.payload, result, 0);
  }

  /// `fields_` has the message loaded.
  void read(const Messages& messages, const protocol::MessageView& message, Stamp stamp,
            Details details, Table& out) {
    stamp.floor = leeway_.watermark(reached());
    const EventTime time = scan_.clock ? read_time() : EventTime();
    const EventTime credible =
        time == no_time || bounded_
            ? time
            : credible_time(time, latest_clock_)
                  .value_or(scan_.any_order ? std::chrono::floor<Micros>(latest_clock_) : no_time);
    if (time < stamp.floor && !scan_.any_order) details.reach = leeway_.reach(reached());
    if (scan_.clock && credible != no_time && !messages.retained && !bounded_) {
      // A source that sends only what is left out is silent.
      if (!std::exchange(listening_, true)) clock_.listen_to(messages.source, now_);
      clock_.observe(credible);
    }
    const bool wanted = !scan_.filter || scan_.filter->accepts(fields_);
    if (!wanted && !(scan_.tells_unreadable && fields_.failed() && !message.payload.empty()))
      return;

    const bool readable = wanted && time != no_time && is_readable(message);
    if (!stamp.retracts()) ++out.tally().read;
    if (!readable || credible == no_time) {
      if (stamp.retracts()) return;
      return reject_message(out, readable ? Reject::Cause::future : Reject::Cause::unreadable,
                            stamp, readable ? std::optional(time) : std::nullopt, message.topic,
                            shown(message));
    }
    // A loss may have taken other late rows, or the state that had counted them.
    if (time < stamp.floor && time <= clock_.progress().damaged_until && !stamp.retracts())
      stamp.incomplete = true;
    stamp.time = time;
    leeway_.note_row(message.payload.size());
    if (scan_.retained) describe_reference(messages, message, details);
    if (time < stamp.floor) {
      details.topic = message.topic;
      details.payload = shown(message);
    }
    if (scan_.retained || time < stamp.floor || details.revision > 0 || stamp.retracts())
      stamp.details = &details;
    out.set(0, protocol::Integer(time.time_since_epoch().count()));
    for (std::size_t at = 0; at < scan_.fields.size(); ++at) read_field(message, at, out);
    out.finish_row(stamp);
  }

  /// Whether the payload could be read as far as the fields that the query takes from it.
  bool is_readable(const protocol::MessageView& message) {
    if (!reads_content_ || !message.attributes.empty()) return true;
    protocol::JsonDocument& payload = fields_.payload();
    return payload.is_object() &&
           (!payload.lossy() ||
            std::ranges::all_of(scan_.fields, [&](const protocol::Field& field) {
              return !is_in_message(field) || field.path.empty() || payload.reaches(field.path);
            }));
  }

  void describe_reference(const Messages& messages, const protocol::MessageView& message,
                          Details& details) const {
    if (message.retain) details.retained_on = protocol::stable_hash(message.topic);
    if (const auto expiry = protocol::decode_properties(message.properties).expiry;
        expiry && message.retain)
      details.lifetime = *expiry;
    details.losses = clock_.progress().losses;
    details.stored = messages.retained;
    details.past_unknown = messages.retained && !messages.logged;
  }

  /// The message as a reject shows it. The text lasts until the next call.
  ByteView shown(const protocol::MessageView& message) {
    if (message.attributes.empty() || !(message.payload.empty() || fields_.payload().is_object()))
      return message.payload;
    return shown_ = message_as_json(message, fields_);
  }

  EventTime read_time() {
    if (!scan_.any_order) return scan_.clock->time_of(fields_).value_or(no_time);
    scratch_.release(0);
    const Datum value = scan_.clock->value_of(scan_.clock->condition(), fields_, scratch_);
    const std::optional<long double> number = protocol::as_exact(value);
    if (!number)
      return protocol::is_text(value) ? protocol::as_time(value).value_or(EventTime(eternity))
                                      : no_time;
    // Every number gets the unit that the first would have as a Unix time, so that they keep their
    // order.
    if (order_scale_ == 0) {
      for (order_scale_ = 1e6; order_scale_ >= 1 && std::abs(*number) * order_scale_ >= 1e17;)
        order_scale_ /= 1000;
    }
    const auto limit = static_cast<long double>(eternity.count() - 1);
    return EventTime(Micros(std::llround(std::clamp(*number * order_scale_, -limit, limit))));
  }

  void read_field(const protocol::MessageView& message, std::size_t at, Table& out) {
    const protocol::Field& field = scan_.fields[at];
    if (is_in_message(field) && field.path.empty()) {
      out.set(at + 1, protocol::Opaque{unmarked_.empty() ? message_as_json(message, fields_)
                                                         : Bytes(unmarked_) + '}'});
    } else if (const Datum datum = fields_.read(field);
               std::holds_alternative<protocol::Opaque>(datum)) {
      out.set(at + 1, protocol::Opaque{fields_.payload().spell(field.steps_in_payload())});
    } else {
      out.set(at + 1, datum);
    }
  }

  const Scan& scan_;
  bool bounded_;
  EventClock clock_;
  Leeway leeway_;
  /// For a clock that only orders rows: the microseconds in one of its numbers. 0 until known.
  double order_scale_ = 0;
  bool reads_content_;

  /// These are of the messages being read.
  Instant now_;
  WallTime latest_clock_;
  bool listening_ = false;
  protocol::FieldReader fields_;
  /// For a result: its members without its marks.
  ByteView unmarked_;
  Bytes shown_;
  protocol::Scratch scratch_;
};

}  // namespace

OperatorPtr make_scan(const Scan& scan, const Setup& setup) {
  OperatorPtr reader = std::make_unique<ScanOperator>(scan, setup);
  if (!setup.sorting || (!scan.clock && !setup.sorting->by_arrival)) return reader;
  return make_sorted(std::move(reader), *setup.sorting);
}

}  // namespace plait::query_layer
