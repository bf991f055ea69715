#include "query_layer/runtime/inlet.hpp"

namespace plait::query_layer {

void Inlet::push(ChunkPtr chunk) {
  if (const auto* rows = std::get_if<Rows>(&chunk->content); rows != nullptr && lost_ > 0) {
    Chunk damaged = *chunk;
    Progress& progress = std::get<Rows>(damaged.content).progress;
    progress.damaged_until = std::max(progress.damaged_until, damaged_until_);
    progress.losses += lost_;
    chunk = std::make_shared<const Chunk>(std::move(damaged));
  }
  bytes_ += sizeof(Chunk) + chunk->bytes;
  chunks_.push_back(std::move(chunk));
}

void Inlet::skip(const Chunk& chunk) {
  const auto& [tables, progress, rejects, revises] = std::get<Rows>(chunk.content);
  for (const auto& table : tables) {
    for (std::size_t row = 0; row < table->size(); ++row)
      damaged_until_ = std::max(damaged_until_, table->stamp(row).time);
  }
  lost_ += chunk.size;
  if (chunks_.back()->size == 0) {
    bytes_ -= sizeof(Chunk) + chunks_.back()->bytes;
    chunks_.pop_back();
  }
  push(std::make_shared<const Chunk>(
      Chunk{Rows{{}, progress}, 0, 0, chunk.arrived, chunk.sequence}));
}

Piece Inlet::take(std::size_t side, std::size_t rows) {
  const ChunkPtr chunk = chunks_.front();
  const std::size_t begin = taken_;
  const std::size_t end = taken_ += std::min(rows, chunk->size - begin);
  if (end == chunk->size) {
    bytes_ -= sizeof(Chunk) + chunk->bytes;
    taken_ = 0;
    chunks_.pop_front();
    abandoned_ = abandoned_ && full();
  }
  return {chunk, side, begin, end};
}

}  // namespace plait::query_layer
