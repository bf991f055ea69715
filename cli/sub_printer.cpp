#include "cli/sub_printer.hpp"

#include <climits>

#include <unistd.h>

#include "cli/listening.hpp"
#include "cli/message_json.hpp"
#include "cli/output.hpp"
#include "client/gaps.hpp"
#include "protocol/base/limits.hpp"
#include "protocol/base/text.hpp"

namespace plait::cli {

void append_message_line(std::string& out, const Message& message, bool json) {
  static const bool terminal = ::isatty(STDOUT_FILENO) != 0;
  if (json) {
    out += message_json(message);
  } else if (terminal) {
    out += protocol::printable(message.payload(), protocol::max_payload_size);
  } else {
    out += message.payload();
  }
  out += '\n';
}

void MessagePrinter::print(const Message& message) {
  const std::size_t before = pending_.size();
  append_message_line(pending_, message, json_);
  if (message.tries() > 0) {
    jobs_.hold(message);
    // A pipe takes up to PIPE_BUF whole or not at all, so a signal leaves no job in doubt.
    if (pending_.size() > PIPE_BUF && before > 0) {
      write(before);
      if (open_) jobs_.acknowledge(1);
    }
  }
  // The broker sees progress only between writes, and a slow pipe makes room for this much at a
  // time.
  if (pending_.size() >= PIPE_BUF) flush();
}

void MessagePrinter::flush() {
  if (pending_.empty()) return;
  write(pending_.size());
  if (open_) jobs_.acknowledge();
}

void MessagePrinter::write(std::size_t size) {
  open_ = open_ && write_output(std::string_view(pending_).substr(0, size));
  if (open_) written_ += size;
  pending_.erase(0, size);
}

void GapPrinter::add(const Gap& gap) {
  if (gap.cause == GapCause::unreachable) return tell_gap(gap);
  if (pending_ && (gap.count == 0 || pending_->reason != gap.reason)) flush();
  if (gap.count == 0) return tell_gap(gap);
  if (pending_) {
    client::widen(*pending_, gap);
  } else {
    pending_ = gap;
  }
  flush_if_due();
}

void GapPrinter::flush() {
  if (pending_) tell_gap(*std::exchange(pending_, {}));
  quiet_until_ = std::chrono::steady_clock::now() + 1s;
}

}  // namespace plait::cli
