// What the origin knows of each publisher: its next sequence, the frames that it still has to
// acknowledge, and the refusals to repeat. As for Kafka's idempotent producer, a frame whose
// sequence has been taken is a retry, and gets the same answer again.
#pragma once

#include "broker/core/publish/epoch_labels.hpp"
#include "broker/core/sessions/session.hpp"
#include "broker/store/storage.hpp"
#include "overlay/links.hpp"
#include "protocol/pattern_set.hpp"
#include "qos/counters.hpp"
#include "qos/lanes/save_points.hpp"

namespace plait::broker {

/// A retained message that a full disk has no room for.
bool is_bulky(const protocol::MessageView& message);

class Publishers {
 public:
  /// Publishers without a session whose sequences are remembered.
  static constexpr std::size_t max_departed = 100'000;

  struct Unfinished {
    std::size_t messages;
    std::size_t bytes;
    qos::SavePoint saved_at{};
    /// Its retained messages that a full disk would leave out of a save.
    protocol::Selection bulky{};
    /// Its publisher hears of these with the acknowledgement, when their firsts are safe.
    protocol::Selection duplicates{};
  };

  /// The start of a producer epoch: its sequences skipped those that another broker acknowledged.
  struct Epoch {
    /// 0 for a publisher's first epoch.
    std::uint64_t first = 0;
    Instant began;

    [[nodiscard]] Duration age(Instant now) const { return first == 0 ? Duration{} : now - began; }
  };

  struct Publisher {
    /// Null once the session has ended.
    Session* session = nullptr;
    std::uint64_t next_sequence = 1;
    bool stored = false;
    Epoch epoch;
    EpochLabels epoch_labels;
    /// The epoch before was taken by an earlier incarnation of this broker.
    bool returned = false;
    /// It may repeat what an earlier incarnation refused, not having heard so.
    bool ordered = false;
    /// The last frame to retain a large message.
    std::uint64_t last_bulky = 0;
    /// The frames that still have messages waiting, by first sequence.
    std::map<std::uint64_t, Unfinished> frames;
    std::size_t bytes = 0;
    std::vector<std::uint64_t> to_acknowledge;
    /// The newest refusals by their frames, in case the client missed one and repeats the frame.
    std::multimap<std::uint64_t, Refused> refusals;
    /// Covers its topics that have lately waited for a consumer.
    std::optional<protocol::PatternSet> held;
    Instant held_at;
    /// The refusals of the frames up to this one may have been forgotten.
    std::uint64_t unsure_through = 0;

    void remember(std::uint64_t first_sequence, const Refused& refused);
    /// Counts departures, and is 0 while it has a session.
    std::uint64_t departure = 0;
  };

  Publishers(const overlay::Self& self, const store::Storage& storage, const qos::SavePoints& saves,
             qos::Counters& counters)
      : self_(self), storage_(storage), saves_(saves), counters_(counters) {}

  /// Finds or adds the publisher, and takes it off the departed.
  Publisher& attach(Session& session, PublisherId publisher);
  /// The epoch of its next message. It begins there if the last ones were taken elsewhere.
  [[nodiscard]] Epoch epoch_at(PublisherId publisher, std::uint64_t next_sequence,
                               Instant now) const;
  /// The epoch's earlier messages have all been delivered, so it goes on here unbroken.
  void adopt(Session& session, std::uint64_t next_sequence, Epoch epoch);
  /// The session is over. If the client `may_return`, it will repeat what was not acknowledged.
  void handle_departure(PublisherId publisher, bool may_return);
  /// Topics have moved under that durable policy.
  void handle_move(const std::string& policy);

  /// Each is null if the part's publisher has gone. Only a client that repeats what is refused has
  /// blocked topics.
  Publisher* publisher_of(const qos::Arrival& part);
  Unfinished* frame_of(const qos::Arrival& part);
  BlockedTopics* blocked_topics_of(const qos::Arrival& part);
  enum class Record : std::uint8_t { silent, published, stored };
  /// Whether it has published here, and on a durable topic.
  [[nodiscard]] Record record_of(PublisherId publisher) const;
  /// The bytes of its frames that have not been acknowledged.
  [[nodiscard]] std::size_t unacknowledged(PublisherId publisher) const;
  /// A message of the part on that topic waits for a consumer, which its gateway is told.
  void handle_held(const qos::Arrival& part, std::string_view topic, Instant now);

  /// Answers a retried frame as it was answered the first time.
  std::vector<Refused> answer_again(Publisher& source, PublisherId publisher,
                                    const wire::PublishT& header);
  /// That message of the part is being retained.
  void note_if_bulky(const qos::Arrival& part, std::size_t index);
  void refuse_unstored(PublisherId publisher, std::uint64_t first_sequence,
                       const protocol::Selection& messages, const std::string& reason);
  void refuse_unheard(const qos::Arrival& part);
  /// The part's messages are duplicates, whose firsts will be safe at that point.
  void note_duplicates(const qos::Arrival& part, qos::SavePoint saved_at);
  [[nodiscard]] std::string store_failure() const;
  /// The part is on its way, or refused. Its frame is acknowledged once all its parts are, and
  /// saved.
  void finish(const qos::Arrival& part);
  void owe_acknowledgement(PublisherId publisher, Publisher& source, std::uint64_t first_sequence);
  /// Tells the gateways of the acknowledgements that are due.
  void acknowledge();
  [[nodiscard]] bool saved() const { return unsaved_.empty(); }

 private:
  static void refuse(Publisher& source, std::uint64_t first_sequence,
                     const protocol::Selection& messages, wire::RefusalCause cause,
                     const std::string& reason);
  void complete(PublisherId publisher, std::uint64_t first_sequence);
  void refuse_bulky();

  const overlay::Self& self_;
  const store::Storage& storage_;
  const qos::SavePoints& saves_;
  qos::Counters& counters_;
  std::map<PublisherId, Publisher> by_id_;
  std::map<std::uint64_t, PublisherId> departed_;
  std::uint64_t departures_ = 0;
  std::vector<PublisherId> owed_;
  /// Those whose held patterns have changed.
  std::set<PublisherId> held_;
  /// The frames that wait for nothing but a save.
  std::multimap<qos::SavePoint, std::pair<PublisherId, std::uint64_t>> unsaved_;
  std::uint64_t failures_seen_ = 0;
};

}  // namespace plait::broker
