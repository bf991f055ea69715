// Data goes to standard output, and all else to standard error.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace plait::cli {

/// Writes to standard output at once. False if the reader has gone, as `head` does, or if a signal
/// asked to stop in mid-write. Throws std::system_error for a failure such as a full disk.
bool write_output(std::string_view data);
/// Whether the reader of standard output has gone, found without writing.
bool output_closed();

/// One line on standard error. Safe from any thread.
void tell(std::string_view line);

/// The rows of a table.
using Cells = std::vector<std::vector<std::string>>;

/// In aligned columns. The cells may hold anybody's text.
std::string aligned(const Cells& rows);

}  // namespace plait::cli
