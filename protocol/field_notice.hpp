// The sentences that tell a person what a FieldNotice says. They are safe for a terminal.
#pragma once

#include <string>
#include <vector>

#include <wire_generated.h>

namespace plait::protocol {

/// One for each unknown field, and one for the unreadable payloads if there are any.
std::vector<std::string> sentences_of(const wire::FieldNoticeT& notice);

}  // namespace plait::protocol
