// `plait pub --id`: an id for each record of a file, and what the broker says of messages with ids.
#pragma once

#include <mutex>
#include <string>
#include <vector>

#include <plait/client.hpp>

#include "client/session_events.hpp"
#include "records/record_reader.hpp"

namespace plait::cli {

/// Text in which a name in braces stands for that value of a record. Unlike a topic's, the values
/// may hold any character.
class IdTemplate {
 public:
  /// Throws InputError, also for text without a name, which would leave all but one record out.
  static IdTemplate parse(std::string_view text);

  /// Empty for a template that was not parsed. A bad record is refused through `records`.
  [[nodiscard]] std::string id_for(std::string_view record,
                                   const records::RecordReader& records) const;

 private:
  /// Plain text and names in turn, starting with plain text.
  std::vector<std::string> parts_;
};

/// Gathers results on the callback thread, for the command's own.
class IdResults {
 public:
  void add(const PublishResult& result);
  /// Throws Refused if a message has been refused.
  void check();
  /// One line on standard error, if there were any.
  void tell_duplicates();

 private:
  std::mutex mutex_;
  std::uint64_t duplicates_ = 0;
  client::PublishRefused refused_{};
};

}  // namespace plait::cli
