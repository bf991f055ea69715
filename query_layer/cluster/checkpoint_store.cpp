#include "query_layer/cluster/checkpoint_store.hpp"

#include <fmt/format.h>

#include "protocol/wire/log_entry.hpp"
#include "protocol/wire/record.hpp"

namespace plait::query_layer {
namespace {

constexpr std::string_view checkpoint_prefix = "checkpoint/";
constexpr std::string_view piece_prefix = "piece/";
/// Content up to this size lies in the head, which is then still a small value.
constexpr std::size_t max_inline_content = qos::max_small_value / 2;

std::string piece_name(std::string_view unit, std::uint64_t generation, std::size_t index) {
  return fmt::format("{}/{:x}/{:x}", unit, generation, index);
}

/// Converts between the tables of control.fbs and stored.fbs, whose fields have the same names.
template <class To, class From>
To head_as(const From& from) {
  To to;
  to.publisher = from.publisher;
  to.written = from.written;
  for (const auto& feed : from.feeds) {
    auto& copy = to.feeds.emplace_back();
    copy.position = feed.position;
    for (const auto& reach : feed.frontier) copy.frontier.emplace_back(reach.stream(), reach.end());
    copy.clock_ns = feed.clock_ns;
    copy.replaying = feed.replaying;
    for (const auto& each : feed.speakers)
      copy.speakers.emplace_back(each.publisher(), each.origin(), each.lane());
  }
  to.tally = from.tally;
  to.lossy = from.lossy;
  to.rejected = from.rejected;
  return to;
}

Bytes results_to_records(const Blocks& frames) {
  Bytes records;
  for (const protocol::LogEntry& each : protocol::LogEntry::decode_all({}, joined(frames)))
    each.append_record(records);
  return records;
}

Blocks results_from_records(ByteView records) {
  Bytes frames;
  while (!records.empty())
    protocol::LogEntry::append_as_frame(frames, protocol::Record::take(records).whole);
  Blocks blocks;
  append_blocks(blocks, frames);
  return blocks;
}

}  // namespace

std::map<std::string, SavedCheckpoint> CheckpointStore::load() {
  std::map<std::string, SavedCheckpoint> loaded;
  std::map<std::string, Bytes> pieces = storage_.take_saved(piece_prefix);
  for (const auto& [name, value] : storage_.take_saved(checkpoint_prefix)) {
    auto record = protocol::unpack<stored::CheckpointT>(value);
    Checkpoint checkpoint{.head = head_as<control::CheckpointT>(*record.head)};
    Bytes results;
    const auto add = [&](ByteView content) {
      const ByteView front = content.substr(0, record.results_size - results.size());
      results += front;
      append_blocks(checkpoint.state, content.substr(front.size()));
    };
    add(record.content);
    for (std::size_t index = 0; index < record.pieces; ++index) {
      const auto piece = pieces.extract(piece_name(name, record.generation, index));
      if (!piece) throw protocol::WireError("a stored checkpoint lacks a piece");
      add(piece.mapped());
      units_[name].pieces.push_back(std::string(piece_prefix) + piece.key());
    }
    checkpoint.results = results_from_records(results);
    generation_ = std::max(generation_, record.generation);
    loaded[name] = {std::make_shared<const Checkpoint>(std::move(checkpoint)), record.last};
    // `last` holds for one start only. The vote on starting again waits for this write.
    if (std::exchange(record.last, false))
      storage_.put(std::string(checkpoint_prefix) + name, protocol::pack(record));
  }
  // Pieces that no head names go at once, as their generations may be used again.
  for (const auto& [name, piece] : pieces)
    storage_.put(std::string(piece_prefix) + name, std::nullopt);
  return loaded;
}

void CheckpointStore::save(const Key& key, SavedCheckpoint saved) {
  const std::string name = qos::text_of(key);
  Unit& unit = units_[name];
  unit.waiting = std::move(saved);
  if (!unit.writing) begin_next(name);
}

void CheckpointStore::erase(const Key& key) {
  const std::string name = qos::text_of(key);
  storage_.put(std::string(checkpoint_prefix) + name, std::nullopt);
  const auto unit = units_.extract(name);
  if (!unit) return;
  discard(std::move(unit.mapped().pieces));
  if (unit.mapped().writing) discard(std::move(unit.mapped().writing->pieces));
}

void CheckpointStore::begin_next(const std::string& name) {
  Unit& unit = units_.at(name);
  unit.writing.reset();
  if (!unit.waiting) return;
  const SavedCheckpoint saved = std::exchange(unit.waiting, {}).value();
  const Checkpoint& checkpoint = *saved.checkpoint;
  Writing& writing = unit.writing.emplace(Writing{checkpoint.head, saved.last, ++generation_});
  append_blocks(writing.content, results_to_records(checkpoint.results));
  writing.results_size = size_of(writing.content);
  writing.content.insert(writing.content.end(), checkpoint.state.begin(), checkpoint.state.end());
  if (size_of(writing.content) <= max_inline_content) {
    write_head(name, joined(writing.content));
  } else if (storage_.full()) {
    unit.writing.reset();
  } else {
    write_more(name);
  }
}

void CheckpointStore::write_more(const std::string& name) {
  Writing& writing = units_.at(name).writing.value();
  if (writing.next_block == writing.content.size()) return write_head(name, {});
  Bytes piece;
  piece.reserve(2 * piece_size);
  while (piece.size() < piece_size && writing.next_block < writing.content.size())
    piece += std::exchange(writing.content[writing.next_block++], {})->bytes;
  writing.pieces.push_back(std::string(piece_prefix) +
                           piece_name(name, writing.generation, writing.pieces.size()));
  storage_.put(writing.pieces.back(), std::move(piece));
  when_written(name, [this, name](Unit& unit, bool failed) {
    if (!failed) return write_more(name);
    discard(std::move(unit.writing->pieces));
    begin_next(name);
  });
}

void CheckpointStore::write_head(const std::string& name, Bytes content) {
  const Writing& writing = units_.at(name).writing.value();
  stored::CheckpointT record;
  record.head =
      std::make_unique<stored::CheckpointHeadT>(head_as<stored::CheckpointHeadT>(writing.head));
  record.last = writing.last;
  record.results_size = writing.results_size;
  record.content = std::move(content);
  record.pieces = writing.pieces.size();
  record.generation = writing.generation;
  storage_.put(std::string(checkpoint_prefix) + name, protocol::pack(record));
  when_written(name, [this, name](Unit& unit, bool failed) {
    // A head that has failed is tried again, so until the next one either may be on disk.
    if (!failed) discard(std::exchange(unit.pieces, {}));
    std::ranges::move(unit.writing->pieces, std::back_inserter(unit.pieces));
    begin_next(name);
  });
}

void CheckpointStore::when_written(const std::string& name,
                                   std::function<void(Unit&, bool failed)> done) {
  storage_.when_saved([this, name, generation = units_.at(name).writing->generation,
                       then = std::move(done)](const std::string& failure) {
    const auto found = units_.find(name);
    if (found == units_.end()) return;
    Unit& unit = found->second;
    if (unit.writing && unit.writing->generation == generation) then(unit, !failure.empty());
  });
}

void CheckpointStore::discard(std::vector<std::string> pieces) {
  std::ranges::move(pieces, std::back_inserter(garbage_));
  if (!erasing_) erase_garbage();
}

void CheckpointStore::erase_garbage() {
  erasing_ = !garbage_.empty();
  if (!erasing_) return;
  storage_.put(std::move(garbage_.back()), std::nullopt);
  garbage_.pop_back();
  storage_.when_saved([this](const std::string& /*failure*/) { erase_garbage(); });
}

}  // namespace plait::query_layer
