#include "query_layer/operators/revisions.hpp"

#include "query_layer/operators/rejects.hpp"

namespace plait::query_layer {
namespace {

/// What the marks add to a result at most.
constexpr std::size_t marks_size = 72;

void give(Stamp stamp, std::string_view json, const Marks& marks, std::string_view replaces,
          Table& out) {
  const Details details{.revision = marks.revision, .replaces = replaces};
  stamp.details = marks.revision > 0 ? &details : nullptr;
  stamp.change = Change::insertion;
  if (marks == Marks()) {
    out.set(0, json);
  } else {
    out.set(0, ByteView(with_marks(json, marks)));
  }
  out.finish_row(stamp);
}

}  // namespace

void Revisions::begin(const Rows& chunk, const Progress& before) {
  revising_ = chunk.revises;
  partial_ = stateful_ && chunk.progress.partial;
  timed_ = chunk.progress.watermark != dawn_of_time;
  if (timed_) clock_ = chunk.progress.watermark;
  const bool lost = chunk.progress.losses != before.losses ||
                    std::ranges::count(chunk.rejects, Reject::Cause::late, &Reject::cause) > 0;
  if (!lost || !std::exchange(liftable_, false)) return;
  for (Known& known : known_) bytes_ -= std::exchange(known.provisional, {}).size();
}

void Revisions::add(const TableRow& row, std::string_view json, Table& out) {
  Stamp stamp = row.stamp();
  if (!timed_) clock_ = std::max(clock_, std::chrono::floor<Micros>(stamp.moment));
  const Details details = stamp.details != nullptr ? *stamp.details : Details();
  const bool plain = !revising_ && !stamp.retracts() && !partial_ && details.revision == 0 &&
                     !known_by_id_.contains(stamp.id);
  if (json.size() + (plain && !stamp.incomplete ? 0 : marks_size) > protocol::max_payload_size) {
    if (!stamp.retracts()) reject_row(out, Reject::Cause::oversized, row);
    return;
  }
  stamp.key = {};
  stamp.details = nullptr;
  if (plain && edits_.empty()) return give(stamp, json, {.incomplete = stamp.incomplete}, {}, out);

  std::size_t& place = edit_of_.try_emplace(stamp.id, edits_.size()).first->second;
  if (place == edits_.size() || (!stamp.retracts() && edits_[place].after)) {
    place = edits_.size();
    edits_.push_back({stamp});
  }
  Edit& edit = edits_[place];
  Edit::Version version{Bytes(json),
                        {.revision = details.revision, .incomplete = stamp.incomplete}};
  edit.revision = std::max(details.revision, details.next_revision);
  if (!stamp.retracts()) {
    edit.stamp = stamp;
    edit.after = std::move(version);
  } else if (!std::exchange(edit.after, {})) {
    edit.before = std::move(version);
  }
}

void Revisions::finish(const Progress& progress, Table& out) {
  for (Edit& edit : std::exchange(edits_, {})) apply(std::move(edit), out);
  edit_of_ = {};
  if (!progress.partial && std::exchange(liftable_, false)) lift_marks(out);
}

void Revisions::apply(Edit edit, Table& out) {
  if (!edit.before && !edit.after) return;
  std::optional<Known> known = recall(edit.stamp.id);
  if (known && edit.before) edit.before->marks = known->marks;
  const Edit::Version& shown = edit.after ? *edit.after : edit.before.value();
  const bool provisional =
      edit.after && partial_ && edit.stamp.revisable && !shown.marks.incomplete;
  Marks marks{.deleted = !edit.after, .incomplete = provisional || shown.marks.incomplete};
  if (edit.before && edit.after && edit.before->json == edit.after->json &&
      edit.before->marks.incomplete == marks.incomplete) {
    if (known) remember(std::move(*known));
    return;
  }
  marks.revision = edit.revision;
  if (known || edit.before) {
    marks.revision = std::max(marks.revision, 1 + (known ? known->marks.revision : forgotten_));
  }
  give(edit.stamp, shown.json, marks,
       edit.before ? with_marks(edit.before->json, edit.before->marks) : "", out);
  if (stateful_ && (marks.revision > 0 || provisional))
    remember({edit.stamp.id, clock_, marks, provisional ? shown.json : Bytes(), edit.stamp.time});
}

void Revisions::lift_marks(Table& out) {
  for (Known& known : known_) {
    if (known.provisional.empty()) continue;
    const Bytes json = std::exchange(known.provisional, {});
    const Marks old = std::exchange(known.marks, {.revision = known.marks.revision + 1});
    bytes_ -= json.size();
    give({.time = known.time, .id = known.id}, json, known.marks, with_marks(json, old), out);
  }
}

void Revisions::remember(Known known) {
  bytes_ += sizeof known + entry_overhead + known.provisional.size();
  liftable_ = liftable_ || !known.provisional.empty();
  const RowId id = known.id;
  known_by_id_[id] = known_.insert(known_.end(), std::move(known));
}

std::optional<Revisions::Known> Revisions::recall(RowId id) {
  const auto found = known_by_id_.extract(id);
  if (!found) return std::nullopt;
  Known known = std::move(*found.mapped());
  known_.erase(found.mapped());
  bytes_ -= sizeof known + entry_overhead + known.provisional.size();
  return known;
}

bool Revisions::forget_oldest(Micros age, bool early) {
  if (known_.empty() || (!early && known_.front().at + age >= clock_)) return false;
  if (early) forgotten_ = std::max(forgotten_, known_.front().marks.revision);
  recall(known_.front().id);
  return true;
}

void Revisions::save(CellWriter& out) const {
  out.time(clock_);
  out.count(forgotten_);
  out.count(known_.size());
  for (const Known& known : known_) {
    out.count(static_cast<std::uint64_t>(known.id));
    out.time(known.at);
    out.count(known.marks.revision);
    out.flag(known.marks.deleted);
    out.flag(known.marks.incomplete);
    out.text(known.provisional);
    out.time(known.time);
  }
}

void Revisions::restore(CellReader& in) {
  clock_ = in.time();
  forgotten_ = in.count();
  for (std::uint64_t left = in.count(); left > 0; --left)
    remember({RowId{in.count()},
              in.time(),
              {in.count(), in.flag(), in.flag()},
              Bytes(in.text()),
              in.time()});
}

}  // namespace plait::query_layer
