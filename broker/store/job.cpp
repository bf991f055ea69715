// Runs on the store's thread, so a replay's filter costs the node nothing.
#include "broker/store/store.hpp"
#include "protocol/expression/filter.hpp"
#include "protocol/topic.hpp"
#include "protocol/wire/log_entry.hpp"
#include "routing/fields/field_survey.hpp"

namespace plait::broker::store {
namespace {

/// A search that finds little still ends after this much, as commits wait behind it.
constexpr std::size_t max_searched = 2 * MiB;

class PageReader {
 public:
  explicit PageReader(Read& read) : fetch_(read.fetch), page_(read.page), frames_(read.frames) {
    try {
      if (!fetch_.filter.empty()) filter_ = protocol::Filter::compile(fetch_.filter);
    } catch (const protocol::InputError&) {
      // It is from a newer release. Its broker matches exactly, so sending too much does no harm.
      filter_ = nullptr;
    }
    if (auto check = routing::check_in({.pattern = fetch_.pattern, .check = fetch_.check}))
      survey_.emplace(std::move(*check), fetch_.seen_fields);
  }

  void read(Store& store) {
    page_.first = page_.next =
        fetch_.since_ns != 0 ? store.offset_at(fetch_.log, WallTime(Duration(fetch_.since_ns)))
                             : fetch_.offset;
    page_.state = wire::PageEnd::end;
    store.scan(fetch_.log, page_.first, [&](std::uint64_t end, WallTime time, ByteView frame) {
      if (fetch_.until_ns != 0 && time >= WallTime(Duration(fetch_.until_ns))) {
        page_.state = wire::PageEnd::complete;
      } else if (searched_ > max_searched ||
                 (!frames_.empty() && frames_.size() + frame.size() >
                                          std::min<std::size_t>(fetch_.max_bytes, max_searched))) {
        page_.state = wire::PageEnd::more;
      } else {
        take(frame);
        page_.next = end;
      }
      return page_.state == wire::PageEnd::end;
    });
    if (survey_) page_.findings = {routing::to_wire(survey_->take_findings())};
  }

 private:
  void take(ByteView frame) {
    searched_ += frame.size();
    if (fetch_.pattern.empty()) return protocol::LogEntry::append_as_frame(frames_, frame);
    const protocol::LogEntry entry = protocol::LogEntry::from_store(fetch_.log, frame);
    const protocol::Batch& batch = *entry.batch;
    protocol::Selection wanted;
    std::string_view topic;
    bool matches = false;
    batch.present().for_each([&](std::size_t index) {
      const protocol::MessageView message = batch.message(index);
      if (std::exchange(topic, message.topic) != message.topic)
        matches = protocol::matches(fetch_.pattern, topic);
      if (!matches || batch.place().first_offset() + index < page_.first) return;
      fields_.load(message, batch.taken());
      if (!filter_ || filter_->accepts(fields_)) wanted.add(protocol::run_of(index));
      if (survey_) survey_->observe_filtered(message, fields_);
    });
    if (!wanted.empty()) entry.append_to(frames_, wanted);
  }

  const wire::FetchT& fetch_;
  wire::PageT& page_;
  Bytes& frames_;
  std::shared_ptr<const protocol::Filter> filter_;
  protocol::FieldReader fields_;
  std::optional<routing::FieldSurvey> survey_;
  std::size_t searched_ = 0;
};

}  // namespace

std::size_t Commit::size() const {
  constexpr std::size_t row_cost = 64;
  std::size_t size = 0;
  for (const Entry& entry : entries) {
    size += entry.frame.size() + 2 * row_cost;
    for (const MessageId& id : entry.ids) size += id.key.size() + row_cost;
  }
  for (const Values* each : {&deferred, &values}) {
    for (const auto& [key, value] : *each)
      size += value ? 2 * key.size() + value->size() + row_cost : 0;
  }
  return size;
}

bool Commit::may_use_reserve() const {
  return entries.empty() && deferred.empty() && std::ranges::none_of(values, [](const auto& each) {
           return each.second && each.second->size() > max_small_value;
         });
}

void Job::run(Store& store) {
  if (auto* commit = std::get_if<Commit>(&work)) {
    failure = commit_what_fits(store, *commit);
    return;
  }
  try {
    if (auto* lookup = std::get_if<Lookup>(&work)) {
      lookup->value = store.find(lookup->key);
    } else {
      PageReader(std::get<Read>(work)).read(store);
    }
  } catch (const std::runtime_error& error) {
    failure = error.what();
  }
}

}  // namespace plait::broker::store
