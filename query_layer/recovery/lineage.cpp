#include "query_layer/recovery/lineage.hpp"

namespace plait::query_layer {
namespace {

using control::NewsKind;

struct NewsWriter {
  bool with_records;

  control::NewsT operator()(const Messages& messages) const {
    control::NewsT news{.kind = NewsKind::messages,
                        .origin = messages.source.origin,
                        .lane = messages.source.lane,
                        .provenance = messages.batch->provenance(),
                        .place = messages.batch->place(),
                        .wanted = messages.wanted.to_wire(),
                        .flag = messages.retained,
                        .amount = messages.skew.count(),
                        .catching_up = messages.logged};
    if (with_records || messages.retained)
      messages.batch->append_records(news.records, messages.wanted);
    return news;
  }
  control::NewsT operator()(const Watermark& watermark) const {
    return {.kind = NewsKind::watermark,
            .origin = watermark.source.origin,
            .lane = watermark.source.lane,
            .amount = watermark.time.time_since_epoch().count()};
  }
  control::NewsT operator()(const Quiet& quiet) const {
    return {.kind = NewsKind::quiet,
            .origin = quiet.source.origin,
            .lane = quiet.source.lane,
            .flag = quiet.over};
  }
  control::NewsT operator()(const Loss& loss) const {
    return {.kind = NewsKind::loss, .amount = static_cast<std::int64_t>(loss.count)};
  }
  control::NewsT operator()(const Tick& tick) const {
    return {.kind = NewsKind::tick,
            .amount = tick.length.count(),
            .grace_ns = tick.grace.count(),
            .unreachable = tick.unreachable};
  }
  control::NewsT operator()(const Outlook& outlook) const {
    return {.kind = NewsKind::outlook,
            .flag = outlook.partial,
            .amount = static_cast<std::int64_t>(outlook.allowance),
            .catching_up = outlook.catching_up};
  }
  control::NewsT operator()(const End& /*end*/) const {
    throw std::logic_error("a query that ends has no lineage");
  }
};

}  // namespace

std::size_t Entry::bytes() const {
  std::size_t size = sizeof *this + (news.size() * sizeof(News));
  for (const News& each : news) {
    if (const auto* messages = std::get_if<Messages>(&each)) size += messages->batch->footprint();
  }
  return size;
}

control::EntryT to_wire(const Entry& entry, bool with_records) {
  control::EntryT encoded{.feed = static_cast<std::uint16_t>(entry.feed),
                          .clock_ns = entry.clock.time_since_epoch().count()};
  encoded.news.reserve(entry.news.size());
  for (const News& news : entry.news)
    encoded.news.push_back(std::visit(NewsWriter{with_records || entry.fetched}, news));
  return encoded;
}

News from_wire(const control::NewsT& news) {
  const Source source{news.origin, news.lane};
  switch (news.kind) {
    case NewsKind::messages: {
      Messages messages{source,    nullptr,          protocol::Selection::from_wire(news.wanted),
                        news.flag, news.catching_up, Duration(news.amount)};
      if (messages.wanted.empty()) break;
      if (!news.records.empty()) {
        messages.batch = std::make_shared<const protocol::Batch>(news.provenance, messages.wanted,
                                                                 news.records, news.place);
      }
      return messages;
    }
    case NewsKind::watermark:
      return Watermark{source,
                       std::clamp(EventTime(Micros(news.amount)), dawn_of_time, end_of_time)};
    case NewsKind::quiet:
      return Quiet{source, news.flag};
    case NewsKind::loss:
      return Loss{static_cast<std::uint64_t>(news.amount)};
    case NewsKind::tick:
      return Tick{Duration(news.amount), news.unreachable, Duration(news.grace_ns)};
    case NewsKind::outlook:
      return Outlook{static_cast<std::size_t>(news.amount), news.catching_up, news.flag};
  }
  throw protocol::WireError("an entry has news that this release cannot read");
}

Resumption Resumption::of(const control::FeedStateT& state) {
  Resumption resumption{.replaying = state.replaying, .clock = Instant(Duration(state.clock_ns))};
  try {
    resumption.position = protocol::Position::parse(state.position);
  } catch (const protocol::InputError& error) {
    throw protocol::WireError(error.what());
  }
  for (const control::Reach& reach : state.frontier) resumption.frontier.pass(reach);
  for (const control::Speaker& speaker : state.speakers) resumption.speakers.hear(speaker, {});
  return resumption;
}

void add_sources(std::span<Resumption> resumptions, const Assignment& assignment) {
  for (const control::Source& source : assignment.sources) {
    if (source.feed() < resumptions.size())
      resumptions[source.feed()].sources.push_back({source.origin(), source.lane()});
  }
}

void Resumption::pass(const Entry& entry) {
  clock = entry.clock;
  for (const News& news : entry.news) {
    const auto* messages = std::get_if<Messages>(&news);
    if (messages == nullptr) continue;
    frontier.pass(*messages);
    speakers.hear(*messages, {});
    if (const wire::Place& place = messages->batch->place(); position && messages->batch->durable())
      position->pass(place.log(), place.first_offset() + messages->wanted.end());
  }
}

}  // namespace plait::query_layer
