// The JSON that a client gets on $plait/notices.
#pragma once

#include <string>
#include <vector>

#include <wire_generated.h>

namespace plait::broker::mqtt {

std::string describe(std::string_view filter, const wire::GapT& gap);
std::string describe(std::string_view filter, const wire::BudgetNoticeT& notice);
/// One for the unknown fields, and one for the unreadable payloads, if there are any.
std::vector<std::string> describe(std::string_view filter, const wire::FieldNoticeT& notice);
std::string describe_revoked(std::string_view filter, std::string_view reason);
std::string describe_partial(std::string_view filter, const std::vector<std::string>& unreachable);
std::string describe_refused(std::string_view reason);
std::string describe_too_large(std::string_view topic);

}  // namespace plait::broker::mqtt
