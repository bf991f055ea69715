#include "query_layer/runtime/task.hpp"

#include <fmt/format.h>

namespace plait::query_layer {
namespace {

/// A step's state begins with its number of operators. Above that lies its format, less one.
constexpr unsigned format_shift = 32;

void run_slice(Task& task) {
  const Step& step = *task.step;
  task.results = std::make_shared<Table>(step.width, task.memory_limit);
  // Other steps may give far fewer rows than they take.
  if (std::holds_alternative<Scan>(step.work) || std::holds_alternative<Select>(step.work))
    task.results->reserve(task.rows);
  for (const OperatorPtr& each : task.operators) {
    for (const Piece& piece : task.pieces) each->take(piece, *task.results);
  }
}

/// Passes over the partitions that the step does not have.
void restore_operators(const Step& step, std::span<const OperatorPtr> operators, SavedState& from) {
  if (!from.blocks.empty()) {
    from.whole = joined(std::exchange(from.blocks, {}));
    from.rest = CellReader(from.whole);
  }
  const std::uint64_t head = from.rest.count();
  const auto format = static_cast<std::uint32_t>(1 + (head >> format_shift));
  if (format > state_format) throw protocol::WireError("it is from a later release");
  for (auto left = static_cast<std::uint32_t>(head); left > 0; --left) {
    const std::uint64_t partition = from.rest.count();
    CellReader reader(from.rest.text(), format);
    if (step.part.holds(partition) && partition / step.part.of < operators.size())
      operators[partition / step.part.of]->restore(reader);
  }
  if (from.rest.empty()) Bytes().swap(from.whole);
}

}  // namespace

Blocks save_operators(const Step& step, std::span<const OperatorPtr> operators) {
  Bytes all;
  Bytes state;
  CellWriter out(all);
  out.count((std::uint64_t{state_format - 1} << format_shift) | operators.size());
  for (std::size_t at = 0; at < operators.size(); ++at) {
    state.clear();
    CellWriter writer(state);
    operators[at]->save(writer);
    out.count(step.part.index + (at * step.part.of));
    out.text(state);
  }
  Blocks blocks;
  append_blocks(blocks, all);
  return blocks;
}

void Task::run() {
  try {
    switch (kind) {
      case Kind::slice:
        run_slice(*this);
        break;
      case Kind::save:
        state = save_operators(*step, operators);
        break;
      case Kind::restore:
        restore_operators(*step, operators, *source);
        break;
      case Kind::discard:
        operators.clear();
        state.clear();
    }
  } catch (const OutOfMemory&) {
    failure = memory_failure(memory_limit);
  } catch (const SpillError& error) {
    failure = error.what();
  } catch (const std::bad_alloc&) {
    failure = "the broker ran out of memory";
  } catch (const protocol::WireError& error) {
    failure = fmt::format("its checkpoint cannot be read: {}", error.what());
  }
  // The last hold on a large input is best let go here, and not on the node's thread.
  pieces.clear();
}

std::string memory_failure(std::size_t limit) {
  const bool whole = limit % MiB == 0;
  return fmt::format("it passed its memory limit of {} {}; shorter windows or fewer keys need less",
                     limit / (whole ? MiB : KiB), whole ? "MiB" : "KiB");
}

}  // namespace plait::query_layer
