// Answers one FieldCheck over the messages that it is shown. Every message is searched for the
// fields that have not been seen, so a field that some message has had is never called missing.
// Only the nearest names come from a sample. The search parses a payload only if the key's bytes
// are in it, and costs nothing once every field has been seen.
#pragma once

#include "protocol/expression/evaluation/fields.hpp"
#include "routing/fields/field_check.hpp"

namespace plait::routing {

class FieldSurvey {
 public:
  /// The fields in `seen` are not searched for.
  explicit FieldSurvey(FieldCheck check, FieldBits seen = 0);

  /// For all three, `fields` has the message loaded. This returns whether the findings have
  /// changed.
  bool observe(const protocol::MessageView& message, protocol::FieldReader& fields);
  /// For a message on which some filter has failed. Counts it and returns true if this check's
  /// filter needs the payload too.
  bool observe_failure(const protocol::MessageView& message, protocol::FieldReader& fields);
  /// Both, for a message on which the check's own filter has just been run.
  void observe_filtered(const protocol::MessageView& message, protocol::FieldReader& fields) {
    if (fields.failed()) observe_failure(message, fields);
    observe(message, fields);
  }
  /// Ends the search. Every field then counts as seen, so none is reported.
  void give_up() { findings_.seen = check_.all(); }

  [[nodiscard]] const FieldCheck& check() const { return check_; }
  [[nodiscard]] FieldBits missing() const { return check_.all() & ~findings_.seen; }
  /// How many messages have been searched.
  [[nodiscard]] std::uint64_t searched() const { return searched_; }
  /// The count of unreadable messages starts again from zero.
  FieldFindings take_findings();

 private:
  bool sample(const protocol::MessageView& message, protocol::FieldReader& fields);

  FieldCheck check_;
  /// The end of each field's last key, with its closing quote.
  std::vector<std::string> keys_;
  FieldFindings findings_;
  std::uint64_t searched_ = 0;
};

}  // namespace plait::routing
