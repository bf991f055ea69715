#include "overlay/transport/header_compression.hpp"

#include <boost/container_hash/hash.hpp>

#include "overlay/transport/varint.hpp"
#include "protocol/wire/frame.hpp"

namespace plait::overlay {
namespace {

/// A definition that is not confirmed after this long is taken to be lost.
constexpr Duration definition_timeout = 1s;
/// A template is renewed once differences have cost this many times its size.
constexpr std::size_t template_life = 64;

// An edit is a byte with the distance from the last edit in five bits and a length in three, and
// then that many new bytes. Without a length it skips 32 times as far, and a zero ends the list.
constexpr std::size_t longest_edit = 7;
constexpr std::size_t long_skip = 32;

std::size_t slot_of(std::uint64_t id) {
  return (id - 1) % max_templates;
}

void append_edits(Bytes& out, ByteView header, ByteView from) {
  for (std::size_t done = 0;;) {
    const auto differs = std::ranges::mismatch(header.substr(done), from.substr(done)).in1;
    if (differs == header.end()) break;
    const std::size_t at = differs - header.begin();
    while (at - done >= long_skip) {
      const std::size_t skips = std::min((at - done) / long_skip, long_skip - 1);
      out += static_cast<char>(skips << 3);
      done += skips * long_skip;
    }
    std::size_t end = at + 1;
    while (end < std::min(header.size(), at + longest_edit) && header[end] != from[end]) ++end;
    out += static_cast<char>(((at - done) << 3) | (end - at));
    out += header.substr(at, end - at);
    done = end;
  }
  out += '\0';
}

/// With no `header` it only reads past them.
void apply_edits(ByteReader& reader, Bytes* header) {
  std::size_t at = 0;
  while (const auto edit = reader.fixed<std::uint8_t>()) {
    const ByteView bytes = reader.take(edit & longest_edit);
    at += (edit >> 3) * (bytes.empty() ? long_skip : 1);
    if (header == nullptr) continue;
    if (at + bytes.size() > header->size())
      throw protocol::WireError("a header is edited past its end");
    header->replace(at, bytes.size(), bytes);
    at += bytes.size();
  }
}

}  // namespace

void HeaderCompressor::append(Bytes& out, ByteView frame, std::uint64_t series, Instant now) {
  const ByteView header =
      frame.substr(protocol::frame_prefix_size, protocol::load<std::uint32_t>(frame));
  const ByteView body = frame.substr(protocol::frame_prefix_size + header.size());
  std::size_t key = 0;
  if (series != 0 && header.size() <= max_template_size)
    boost::hash_combine(key = series, header.size());
  append_header(out, header, key, now);
  append_varint(out, body.size());
  out += body;
}

void HeaderCompressor::append_header(Bytes& out, ByteView header, std::uint64_t key, Instant now) {
  std::uint64_t id = 0;
  if (key != 0) {
    Series& series = series_[key];
    // Half the table is left for frames that are overtaken by later definitions.
    const Bytes* from = series.confirmed != 0 && series.confirmed + (max_templates / 2) >= next_id_
                            ? &templates_[slot_of(series.confirmed)].header
                            : nullptr;
    const bool usable = from != nullptr && from->size() == header.size();
    const bool awaited =
        series.newest != series.confirmed && now < series.defined_at + definition_timeout;
    if (usable && (awaited || series.spent < template_life * header.size())) {
      const std::size_t before = out.size();
      append_varint(out, (series.confirmed << 1) | 1);
      append_edits(out, header, *from);
      // Many edits mean that the series has changed, and the template soon goes.
      const std::size_t cost = out.size() - before;
      series.spent += cost > header.size() / 4 ? 16 * cost : cost;
      return;
    }
    if (!awaited) {
      series.newest = next_id_;
      series.defined_at = now;
      id = define(header, key);
    }
  }
  append_varint(out, id << 1);
  append_varint(out, header.size());
  out += header;
}

std::uint64_t HeaderCompressor::define(ByteView header, std::uint64_t key) {
  if (templates_.size() < max_templates) {
    templates_.push_back({key, Bytes(header)});
    return next_id_++;
  }
  Template& slot = templates_[slot_of(next_id_)];
  if (series_.at(slot.key).newest + max_templates == next_id_) series_.erase(slot.key);
  slot = {key, Bytes(header)};
  return next_id_++;
}

void HeaderCompressor::confirm(Templates templates) {
  for (std::uint64_t id = templates.first; id < templates.end; ++id) {
    if (id + max_templates < next_id_) continue;
    Series& series = series_.at(templates_[slot_of(id)].key);
    if (id <= series.confirmed) continue;
    series.confirmed = id;
    series.spent = 0;
  }
}

void HeaderDecompressor::expand(ByteView compressed, Bytes& frames) {
  const std::size_t limit = frames.size() + max_expanded_size;
  Bytes header;
  for (ByteReader reader(compressed); !reader.empty();) {
    const std::uint64_t tag = reader.varint();
    const std::uint64_t id = tag >> 1;
    if (id != 0 && slot_of(id) >= templates_.size()) templates_.resize(slot_of(id) + 1);
    Template* slot = id != 0 ? &templates_[slot_of(id)] : nullptr;
    bool known = true;
    if ((tag & 1) != 0) {
      known = slot != nullptr && slot->id == id;
      if (known) header = slot->header;
      apply_edits(reader, known ? &header : nullptr);
    } else {
      header = reader.take(reader.varint());
      if (slot != nullptr && header.size() > max_template_size)
        throw protocol::WireError("a template is over its largest size");
      if (slot != nullptr && id > slot->id) *slot = {id, header};
    }
    const ByteView body = reader.take(reader.varint());
    if (!known) continue;
    protocol::store(frames, static_cast<std::uint32_t>(header.size()));
    protocol::store(frames, static_cast<std::uint32_t>(body.size()));
    frames.append(header).append(body);
    if (frames.size() > limit) throw protocol::WireError("packed frames expand past their limit");
  }
}

}  // namespace plait::overlay
