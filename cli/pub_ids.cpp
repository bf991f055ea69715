#include "cli/pub_ids.hpp"

#include <fmt/format.h>

#include "cli/output.hpp"
#include "client/core.hpp"
#include "protocol/base/text.hpp"
#include "records/json_member.hpp"

namespace plait::cli {

IdTemplate IdTemplate::parse(std::string_view text) {
  IdTemplate parsed;
  for (std::size_t open = 0; (open = text.find('{')) != std::string_view::npos;) {
    const std::size_t close = text.find('}', open);
    if (close == std::string_view::npos || close == open + 1)
      throw protocol::InputError("expected a name and } after {");
    parsed.parts_.emplace_back(text.substr(0, open));
    parsed.parts_.emplace_back(text.substr(open + 1, close - open - 1));
    text.remove_prefix(close + 1);
  }
  if (parsed.parts_.empty()) {
    throw protocol::InputError(
        "each record needs an id of its own; name one of its values in braces, as in {order}");
  }
  parsed.parts_.emplace_back(text);
  return parsed;
}

std::string IdTemplate::id_for(std::string_view record,
                               const records::RecordReader& records) const {
  if (parts_.empty()) return {};
  try {
    std::string id = parts_.front();
    for (std::size_t i = 1; i < parts_.size(); i += 2) {
      const std::string value = records::member_text(record, parts_[i]);
      if (value.empty())
        throw protocol::InputError(
            fmt::format("it has no {} for its id", protocol::quote(parts_[i])));
      id += value + parts_[i + 1];
    }
    client::check_id(id);
    return id;
  } catch (const protocol::InputError& error) {
    records.refuse(error.what());
  }
}

void IdResults::add(const PublishResult& result) {
  const std::scoped_lock lock(mutex_);
  if (result.status == PublishResult::Status::duplicate) ++duplicates_;
  if (result.status == PublishResult::Status::refused && refused_.count++ == 0)
    refused_.reason = result.reason;
}

void IdResults::check() {
  const std::scoped_lock lock(mutex_);
  if (refused_.count > 0) throw client::describe(refused_);
}

void IdResults::tell_duplicates() {
  const std::scoped_lock lock(mutex_);
  if (duplicates_ > 0) tell(fmt::format("left out, as published before: {}", duplicates_));
}

}  // namespace plait::cli
