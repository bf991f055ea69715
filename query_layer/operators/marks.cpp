#include "query_layer/operators/marks.hpp"

#include <charconv>

#include "query_layer/operators/json_text.hpp"

namespace plait::query_layer {
namespace {

/// Takes `ending` off the members if it is the whole of the last one.
bool take_member(std::string_view& members, std::string_view ending) {
  if (!members.ends_with(ending)) return false;
  const std::string_view rest = members.substr(0, members.size() - ending.size());
  if (rest != "{" && !rest.ends_with(',')) return false;
  members = rest == "{" ? rest : rest.substr(0, rest.size() - 1);
  return true;
}

}  // namespace

std::string with_marks(std::string_view object, const Marks& marks) {
  std::string json(object.substr(0, object.size() - 1));
  const auto add = [&](std::string_view name, const protocol::Datum& value) {
    append_name(json, name);
    append_json(json, value);
  };
  if (marks.revision > 0) add("revision", protocol::Integer(marks.revision));
  if (marks.deleted) add("deleted", true);
  if (marks.incomplete) add("incomplete", true);
  json += '}';
  return json;
}

MarkedResult read_marks(std::string_view result, bool revised) {
  MarkedResult read{{}, result.substr(0, result.size() - 1)};
  read.marks.incomplete = take_member(read.members, R"("incomplete":true)");
  if (!revised) return read;
  read.marks.deleted = take_member(read.members, R"("deleted":true)");
  constexpr std::string_view label = R"("revision":)";
  const std::size_t at = read.members.rfind(label);
  if (at == std::string_view::npos) return read;
  const std::string_view member = read.members.substr(at);
  const std::string_view digits = member.substr(label.size());
  std::uint64_t revision = 0;
  if (std::from_chars(digits.begin(), digits.end(), revision).ptr == digits.end() &&
      take_member(read.members, member))
    read.marks.revision = revision;
  return read;
}

}  // namespace plait::query_layer
