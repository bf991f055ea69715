// Takes what this broker's clients publish. A batch gets its offsets on arrival and is split by
// lane; each part waits in its lane's queue until the lane's consumers have room. The publisher's
// acknowledgement, which is its credit, follows the last part. A durable part goes through the
// journal first, and waits for no consumer. If a part is retained or goes to a stored session, the
// acknowledgement also waits until that is saved.
#pragma once

#include <deque>
#include <map>

#include "broker/clients/dispatcher.hpp"
#include "broker/clients/log_stays.hpp"
#include "broker/history/journal.hpp"
#include "broker/queries/marks.hpp"
#include "qos/latency_book.hpp"
#include "qos/outbound.hpp"

namespace plait::broker {

class Intake {
 public:
  /// Waiting for all publishers together.
  static constexpr std::size_t max_waiting = 1024 * MiB;
  /// Publishers without a session whose sequences are remembered.
  static constexpr std::size_t max_departed = 100'000;

  Intake(const overlay::Self& self, qos::LaneTable& table, routing::RemoteSummaries& summaries,
         qos::Outbound& outbound, Dispatcher& dispatcher, Groups& groups, retained::Store& retained,
         overlay::Connections& connections, qos::LatencyBook& latencies, history::Journal& journal,
         queries::Marks& marks, const store::Storage& storage, qos::SavePoints& saves,
         qos::Counters& counters);

  /// The batch is acknowledged to the session's edge in a later step of the turn at the earliest,
  /// also if all of it is refused. Throws WireError, or may close the session's connection.
  std::vector<Refused> handle_publish(Session& session, const wire::PublishT& header,
                                      ByteView records, Now now);
  /// The same for one message that an earlier run may have taken from the session, as `former`.
  /// That publisher needs a departure of its own.
  std::vector<Refused> handle_repeat(Session& session, PublisherId former, std::uint64_t sequence,
                                     ByteView record, Now now);
  /// Sends other brokers what an earlier run still owed them.
  void resend(std::vector<qos::Owed> owed, Instant now);
  /// Gets the brokers whose subscribers wanted any, and the cause if they could not be stored.
  using Published =
      std::function<void(std::span<const BrokerId> audience, const std::string& refusal)>;
  /// Results of a query, all on one topic. Of their provenance only the publisher and the sequence
  /// count. `tenure` differs for each time that a broker begins to publish them.
  void publish_results(const protocol::Batch& results, std::uint64_t tenure, Published done,
                       Now now);
  /// Whether a client has ever published here.
  [[nodiscard]] bool had_publish() const { return had_publish_; }
  enum class Record : std::uint8_t { silent, published, stored };
  /// Whether it has published here, and on a durable topic.
  [[nodiscard]] Record record_of(PublisherId publisher) const;
  /// Its earlier messages have all been delivered, so it goes on here as if it had begun here.
  void adopt(Session& session, std::uint64_t next_sequence);
  /// Whether handle_publish would take a batch of this session now.
  [[nodiscard]] bool has_room(const Session& session) const;
  /// Offers messages again to the groups that `arrival` has claims for, and to nobody else.
  void hand_back(const qos::Arrival& arrival);
  void hand_back(qos::Arrival arrival, GroupId group);
  /// The session is over. If the client `may_return`, it will repeat what was not acknowledged.
  void handle_departure(PublisherId publisher, bool may_return);
  /// Whether the lane table may change now. If not, nothing more is stored until it has.
  bool settle() { return !(settling_ = journal_.storing()); }
  /// The lanes have changed. Topics under `moved` may be in others now.
  void handle_table_change(std::span<const std::string> moved);

  /// Admits what the lanes have room for. Call it in every turn once the broker is ready.
  void admit(Instant now);
  [[nodiscard]] Instant next_deadline() const {
    return has_news_ || (settling_ && !journal_.storing()) ? Instant() : never;
  }
  /// Call it in every turn.
  void acknowledge();
  [[nodiscard]] bool empty() const { return waiting_ == 0 && unsaved_.empty(); }

 private:
  struct Unfinished {
    std::size_t messages;
    std::size_t bytes;
    qos::SavePoint saved_at{};
    /// Its retained messages that a full disk would leave out of a save.
    protocol::Selection bulky{};
  };

  struct Results {
    Published done;
    std::vector<BrokerId> audience{};
  };

  struct Source {
    /// Null once it is over.
    Session* session = nullptr;
    std::uint64_t next_sequence = 1;
    bool stored = false;
    /// Where and when its sequences last skipped some, which another broker had acknowledged.
    std::uint64_t stay_first = 0;
    Instant stay_began;
    LogStays log_stays;
    /// That broker was an earlier run of this one.
    bool returned = false;
    /// It may repeat what an earlier run refused, not having heard so.
    bool ordered = false;
    /// The last frame to retain a large message.
    std::uint64_t last_bulky = 0;
    /// The frames that still have messages waiting, by first sequence.
    std::map<std::uint64_t, Unfinished> frames;
    std::size_t bytes = 0;
    std::vector<std::uint64_t> to_acknowledge;
    /// The newest refusals by their frames, in case the client missed one and repeats the frame.
    std::multimap<std::uint64_t, Refused> refusals;
    /// Those of the frames up to this one may have been forgotten.
    std::uint64_t unsure_through = 0;

    void remember(std::uint64_t first_sequence, const Refused& refused);
    /// Counts departures, and is 0 while it has a session.
    std::uint64_t departure = 0;
  };

  /// Its publisher is no longer among the departed.
  Source& source_of(Session& session, PublisherId publisher);
  std::vector<Refused> take(Source& source, PublisherId publisher, const wire::PublishT& header,
                            ByteView records, Now now);
  std::vector<Refused> answer_again(Source& source, PublisherId publisher,
                                    const wire::PublishT& header);
  /// Null if its publisher has gone.
  Source* find_source(const qos::Arrival& part);
  /// Null if its publisher has gone.
  Unfinished* frame_of(const qos::Arrival& part);
  void complete(PublisherId publisher, std::uint64_t first_sequence);
  std::vector<Refused> vet(Session& session, const protocol::Batch& batch, Instant now);
  /// Returns whether a subscriber here wanted any of it.
  bool route(qos::LaneKey lane, qos::Arrival& part, Instant now);
  /// `page` is the lane's in the latency book, or null until one is needed.
  void pass_on(const qos::LaneSpec& spec, qos::LatencyBook::Page*& page, qos::Arrival& part,
               Instant now);
  void store(const qos::LaneSpec& spec, qos::Arrival& part);
  void take_journal_news(Instant now);
  /// Null unless the part's publisher is here, and repeats what is refused.
  BlockedTopics* blocked_topics_of(const qos::Arrival& part);
  void refuse_unstored(const qos::Arrival& part, const std::string& reason);
  void refuse_unstored(PublisherId publisher, std::uint64_t first_sequence,
                       const protocol::Selection& messages, const std::string& reason);
  void refuse_bulky();
  [[nodiscard]] std::string store_failure() const;
  void note_if_bulky(const qos::Arrival& part, std::size_t index);
  void retain(const qos::Arrival& part, Instant now);
  void retain_repeat(const qos::Arrival& part, Instant now);
  void enqueue(const qos::Arrival& arrival);
  void finish(const qos::Arrival& part, const std::string& refusal = {});
  void owe_acknowledgement(PublisherId publisher, Source& source, std::uint64_t first_sequence);

  const overlay::Self& self_;
  qos::LaneTable& table_;
  qos::Outbound& outbound_;
  Dispatcher& dispatcher_;
  Groups& groups_;
  retained::Store& retained_;
  const routing::RemoteSummaries& summaries_;
  overlay::Connections& connections_;
  qos::LatencyBook& latencies_;
  history::Journal& journal_;
  queries::Marks& marks_;
  const store::Storage& storage_;
  qos::SavePoints& saves_;
  qos::Counters& counters_;
  routing::Matches remote_;
  qos::Trail trail_;

  std::map<PublisherId, Source> sources_;
  std::map<std::uint64_t, PublisherId> departed_;
  std::uint64_t departures_ = 0;
  std::vector<PublisherId> owed_;
  /// The frames that wait for nothing but a save.
  std::multimap<qos::SavePoint, std::pair<PublisherId, std::uint64_t>> unsaved_;
  std::uint64_t failures_seen_ = 0;
  /// The room among the retained messages that waiting batches were promised: in all, and by offset
  /// with the messages that still wait.
  std::size_t reserved_ = 0;
  std::map<std::uint64_t, Unfinished> reservations_;
  /// By their offsets.
  std::map<std::uint64_t, Results> results_;
  /// Results have come since the turn's step that admits them.
  bool has_news_ = false;
  bool had_publish_ = false;

  std::map<LaneId, std::deque<qos::Arrival>> queues_;
  std::size_t waiting_ = 0;
  bool settling_ = false;
  std::uint64_t next_offset_ = 0;
  /// Of what this broker publishes on behalf of groups.
  std::uint64_t next_handed_back_ = 1;
};

}  // namespace plait::broker
