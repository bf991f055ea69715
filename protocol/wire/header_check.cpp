#include "protocol/wire/header_check.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include <flatbuffers/minireflect.h>

namespace plait::protocol {

namespace {

using flatbuffers::Table;
using flatbuffers::TypeCode;
using flatbuffers::TypeTable;

const TypeTable* type_of(const TypeTable& owner, TypeCode code) {
  return code.sequence_ref < 0 ? nullptr : owner.type_refs[code.sequence_ref]();
}

/// The inline size of a list's item. `type` is null for a number or a string.
std::size_t size_of(TypeCode code, const TypeTable* type) {
  return flatbuffers::InlineSize(static_cast<flatbuffers::ElementaryType>(code.base_type), type);
}

std::size_t alignment_of(TypeCode code, const TypeTable* type) {
  if (type == nullptr || type->st != flatbuffers::ST_STRUCT) return size_of(code, type);
  std::size_t widest = 1;
  for (const TypeCode member : std::span(type->type_codes, type->num_elems))
    widest = std::max(widest, alignment_of(member, type_of(*type, member)));
  return widest;
}

/// The verifier lets three things pass: a list whose 8-byte items are not aligned, a union that
/// names a kind while it holds nothing, and a list that points at one long string many times over,
/// and so unpacks to gigabytes. `room` is what the lists may still unpack to.
bool check_table(const Table& table, const TypeTable& type, bool in_list, std::size_t& room);

template <class Item>
const auto& items_of(const flatbuffers::VectorOfAny& list) {
  return reinterpret_cast<const flatbuffers::Vector<flatbuffers::Offset<Item>>&>(list);
}

bool take_room(std::size_t bytes, std::size_t& room) {
  return bytes <= std::exchange(room, room - std::min(room, bytes));
}

bool check_list(const flatbuffers::VectorOfAny& list, TypeCode code, const TypeTable* type,
                std::size_t& room) {
  if (list.size() == 0) return true;
  if (reinterpret_cast<std::uintptr_t>(list.Data()) % alignment_of(code, type) != 0 ||
      !take_room(list.size() * size_of(code, type), room))
    return false;
  if (code.base_type == flatbuffers::ET_STRING) {
    const auto& texts = items_of<flatbuffers::String>(list);
    return std::all_of(texts.begin(), texts.end(),
                       [&](const auto* text) { return take_room(text->size(), room); });
  }
  if (code.base_type != flatbuffers::ET_SEQUENCE || type->st == flatbuffers::ST_STRUCT) return true;
  // No schema has a list of unions, and one would be refused.
  const auto& tables = items_of<Table>(list);
  return type->st == flatbuffers::ST_TABLE &&
         std::all_of(tables.begin(), tables.end(),
                     [&](const Table* item) { return check_table(*item, *type, true, room); });
}

bool check_table(const Table& table, const TypeTable& type, bool in_list, std::size_t& room) {
  const auto fields = static_cast<flatbuffers::voffset_t>(type.num_elems);
  for (flatbuffers::voffset_t index = 0; index < fields; ++index) {
    const TypeCode code = type.type_codes[index];
    if (code.is_repeating == 0 && code.base_type < flatbuffers::ET_STRING) continue;
    const flatbuffers::voffset_t field = flatbuffers::FieldIndexToOffset(index);
    const TypeTable* inner = type_of(type, code);
    if (code.is_repeating != 0) {
      const auto* list = table.GetPointer<const flatbuffers::VectorOfAny*>(field);
      if (list != nullptr && !check_list(*list, code, inner, room)) return false;
    } else if (inner == nullptr) {
      const auto* text = table.GetPointer<const flatbuffers::String*>(field);
      if (text != nullptr && in_list && !take_room(text->size(), room)) return false;
    } else if (inner->st != flatbuffers::ST_STRUCT) {
      const auto* child = table.GetPointer<const Table*>(field);
      if (inner->st == flatbuffers::ST_UNION) {
        // A union's kind is the field before it. A kind from a newer release is never unpacked.
        const auto kind =
            table.GetField<std::uint8_t>(flatbuffers::FieldIndexToOffset(index - 1), 0);
        if ((kind == 0) != (child == nullptr)) return false;
        inner = kind < inner->num_elems ? type_of(*inner, inner->type_codes[kind]) : nullptr;
      }
      if (child != nullptr && inner != nullptr && !check_table(*child, *inner, in_list, room))
        return false;
    }
  }
  return true;
}

}  // namespace

bool safe_to_unpack(const wire::Header& header, std::size_t size) {
  return header.content() != nullptr &&
         check_table(reinterpret_cast<const Table&>(header), *wire::HeaderTypeTable(), false, size);
}

bool safe_to_unpack(const Table& table, const TypeTable& type, std::size_t size) {
  return check_table(table, type, false, size);
}

}  // namespace plait::protocol
