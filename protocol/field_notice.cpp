#include "protocol/field_notice.hpp"

#include <fmt/format.h>

#include "protocol/base/text.hpp"

namespace plait::protocol {

std::vector<std::string> sentences_of(const wire::FieldNoticeT& notice) {
  std::vector<std::string> sentences;
  sentences.reserve(notice.unknown.size() + 1);
  for (const wire::UnknownFieldT& field : notice.unknown) {
    sentences.push_back(fmt::format(
        "no message has had the field {}{}", printable(field.name),
        field.nearest.empty() ? "" : "; the nearest name is " + printable(field.nearest)));
  }
  if (notice.unreadable > 0) {
    sentences.push_back(fmt::format(
        "the filter could not read its fields in {} payload{}, {}on {}: {}", notice.unreadable,
        notice.unreadable == 1 ? "" : "s", notice.unreadable == 1 ? "" : "such as this ",
        quote(notice.topic), printable(notice.payload, 100)));
  }
  return sentences;
}

}  // namespace plait::protocol
