#include "protocol/wire/frame.hpp"

#include <vector>

#include <doctest/doctest.h>

#include "protocol/base/errors.hpp"
#include "protocol/base/random.hpp"

namespace plait::protocol {
namespace {

std::vector<Bytes> sample_frames() {
  wire::SubscribeT subscribe;
  subscribe.pattern = "flights/#";
  subscribe.filter = "altitude < 3000";
  wire::DataT data;
  data.present = {{0, 2}};
  data.destinations.emplace_back().path = {BrokerId{1}, BrokerId{2}};
  wire::SummaryT summary;
  summary.added.emplace_back().pattern = "a/+";
  wire::RoutedT routed;
  routed.path = {BrokerId{3}};
  routed.note.Set(wire::AckT{});
  wire::PublishedT published;
  published.first_sequences = {1, 2};
  return {encode_frame(subscribe), encode_frame(data, "a body"), encode_frame(wire::HeartbeatT{}),
          encode_frame(summary),   encode_frame(routed),         encode_frame(published)};
}

Bytes frame_sizes(std::uint32_t header, std::uint32_t body) {
  Bytes prefix;
  store(prefix, header);
  store(prefix, body);
  return prefix;
}

Bytes framed(flatbuffers::FlatBufferBuilder& builder, wire::Content kind,
             flatbuffers::Offset<void> content) {
  builder.Finish(wire::CreateHeader(builder, kind, content));
  const auto header = builder.GetBufferSpan();
  return frame_sizes(builder.GetSize(), 0) + Bytes(header.begin(), header.end());
}

/// Each piece is freed once it has been read, as a socket's buffer would be reused.
std::vector<Bytes> read_frames(std::vector<Bytes> pieces, std::size_t limit = max_frame_size) {
  FrameReader reader(limit);
  std::vector<Bytes> frames;
  for (Bytes& piece : pieces) {
    const Bytes lent = std::move(piece);
    reader.feed(lent);
    while (const auto frame = reader.next()) frames.emplace_back(frame->encoded);
  }
  return frames;
}

}  // namespace

TEST_CASE("a frame keeps its header and its body") {
  wire::PublishT publish;
  publish.first_sequence = 77;
  const Bytes body("a\0b", 3);
  const Bytes encoded = encode_frame(publish, body);
  const Frame frame = decode_frame(encoded);
  REQUIRE(frame.content.AsPublish() != nullptr);
  CHECK(frame.content.AsPublish()->first_sequence == 77);
  CHECK(Bytes(frame.body) == body);
}

TEST_CASE("a stream gives the same frames wherever it is cut") {
  const std::vector<Bytes> frames = sample_frames();
  Bytes stream;
  for (const Bytes& frame : frames) stream += frame;
  std::vector<Bytes> single_bytes;
  for (std::size_t cut = 0; cut <= stream.size(); ++cut) {
    CAPTURE(cut);
    REQUIRE(read_frames({stream.substr(0, cut), stream.substr(cut)}) == frames);
    single_bytes.push_back(stream.substr(cut, 1));
  }
  CHECK(read_frames(single_bytes) == frames);
}

TEST_CASE("an oversized frame is refused on its sizes alone") {
  const Bytes frame = sample_frames()[0];
  CHECK(read_frames({frame}, frame.size()).size() == 1);
  CHECK_THROWS_AS(read_frames({frame.substr(0, frame_prefix_size)}, frame.size() - 1), WireError);
  CHECK_THROWS_AS(read_frames({frame_sizes(0xFFFF'FFFF, 1)}), WireError);
  CHECK_THROWS_AS(read_frames({"GET ", "/ HTTP/1.1\r\n"}), WireError);
}

TEST_CASE("a malformed frame is refused") {
  const Bytes frame = sample_frames()[0];
  CHECK_THROWS_AS(decode_frame(""), WireError);
  CHECK_THROWS_AS(decode_frame(frame + "x"), WireError);
  CHECK_THROWS_AS(decode_frame(frame.substr(0, frame.size() - 1)), WireError);
  CHECK_THROWS_AS(read_frames({frame_sizes(0, 0)}), WireError);
  CHECK_THROWS_AS(read_frames({frame_sizes(16, 0) + Bytes(16, '\xff')}), WireError);
  flatbuffers::FlatBufferBuilder builder;
  CHECK_THROWS_AS(decode_frame(framed(builder, wire::Content::Publish, {})), WireError);
}

TEST_CASE("a header that unpacks to far more than its size is refused") {
  flatbuffers::FlatBufferBuilder builder;
  const std::vector patterns(1000, builder.CreateString(Bytes(1000, 'a')));
  const auto lanes = wire::CreateLanesDirect(builder, &patterns).Union();
  CHECK_THROWS_AS(decode_frame(framed(builder, wire::Content::Lanes, lanes)), WireError);
}

TEST_CASE("every text of a summary's entries counts towards what it unpacks to") {
  for (const auto field :
       {wire::Interest::VT_PATTERN, wire::Interest::VT_FILTER, wire::Interest::VT_CLOCK}) {
    CAPTURE(field);
    flatbuffers::FlatBufferBuilder builder;
    const auto text = builder.CreateString(Bytes(1000, 'a'));
    const auto start = builder.StartTable();
    builder.AddOffset(field, text);
    const std::vector entries(10, flatbuffers::Offset<wire::Interest>(builder.EndTable(start)));
    const auto summary = wire::CreateSummaryDirect(builder, {}, {}, 0, 1, &entries).Union();
    CHECK_THROWS_AS(decode_frame(framed(builder, wire::Content::Summary, summary)), WireError);
  }
}

TEST_CASE("a record is refused if one of its lists is not aligned") {
  const auto record_with = [](flatbuffers::voffset_t field, bool aligned) {
    flatbuffers::FlatBufferBuilder builder;
    // The buffer grows from its end: one item of zeros, and then the list's length.
    builder.Pad(aligned ? 32 : 36);
    const flatbuffers::Offset<void> list(builder.PushElement(std::uint32_t{1}));
    builder.TrackMinAlign(8);
    const wire::Load load;
    const auto start = builder.StartTable();
    builder.AddOffset(field, list);
    builder.AddStruct(wire::LinkState::VT_LOAD, &load);
    return framed(builder, wire::Content::LinkState, builder.EndTable(start));
  };
  for (const auto field : {wire::LinkState::VT_SIGHTINGS, wire::LinkState::VT_GIVEN_UP,
                           wire::LinkState::VT_LINK_LOADS}) {
    CAPTURE(field);
    CHECK_NOTHROW(decode_frame(record_with(field, true)));
    CHECK_THROWS_AS(decode_frame(record_with(field, false)), WireError);
  }
}

TEST_CASE("a kind of frame from a newer release decodes as none") {
  flatbuffers::FlatBufferBuilder builder;
  const Bytes encoded = framed(builder, wire::Content{200}, wire::CreateHeartbeat(builder).Union());
  CHECK(decode_frame(encoded).content.type == wire::Content::NONE);
}

TEST_CASE("a damaged frame is read or refused, and does no other harm") {
  Random random(1);
  int read = 0;
  int refused = 0;
  for (const Bytes& frame : sample_frames()) {
    for (int attempt = 0; attempt < 3000; ++attempt) {
      Bytes damaged = frame;
      // Small values make offsets and kinds that are wrong yet plausible.
      for (auto left = random.below(4) + 1; left > 0; --left) {
        damaged[random.below(frame.size())] =
            static_cast<char>(random.below(random.chance(0.7) ? 32 : 256));
      }
      try {
        decode_frame(damaged);
        ++read;
      } catch (const WireError&) {
        ++refused;
      }
    }
  }
  CHECK(read > 1000);
  CHECK(refused > 1000);
}

}  // namespace plait::protocol
