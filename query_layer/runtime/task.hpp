// What a worker runs: it maps the state of some partitions and a slice of a batch to their next
// state and their results. It owns that state meanwhile and only reads the rest, so it can run on
// any thread without a lock. A task with no slice does something else that takes as long as the
// state is large.
#pragma once

#include "query_layer/operators/operator.hpp"
#include "query_layer/runtime/blocks.hpp"
#include "query_layer/runtime/scheduler.hpp"

namespace plait::query_layer {

/// The saved state of a query, which its stages take their parts of in turn.
struct SavedState {
  Blocks blocks;
  /// The blocks as one, once the first stage has had its part, and what is left of that.
  Bytes whole{};
  CellReader rest{{}};
};

struct Task {
  enum class Kind : std::uint8_t { slice, save, restore, discard };

  Kind kind;
  StepPtr step;
  std::vector<OperatorPtr> operators;
  std::vector<Piece> pieces{};
  /// The rows in all the pieces.
  std::size_t rows = 0;
  std::size_t memory_limit = 0;

  /// For the stage that it returns to.
  JobId job{};
  std::size_t strand = 0;

  std::shared_ptr<Table> results{};
  Blocks state{};
  std::unique_ptr<SavedState> source{};
  /// Why the operators are of no further use, if they are not.
  std::string failure{};

  void run();
};

using TaskPtr = std::unique_ptr<Task>;

/// Saves the operators of one step, each with its partition's number.
Blocks save_operators(const Step& step, std::span<const OperatorPtr> operators);

std::string memory_failure(std::size_t limit);

}  // namespace plait::query_layer
