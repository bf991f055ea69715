// Publishes the jobs that have had their last try, a batch at a time, and says when each is stored.
// A batch that the store refuses is tried again, for as long as that takes.
#pragma once

#include "broker/core/publish/intake.hpp"
#include "broker/core/queues/job.hpp"

namespace plait::broker::queue {

class DeadLetters {
 public:
  /// `stir` is called when a batch has its outcome.
  DeadLetters(Intake& intake, qos::LaneTable& lanes, PublisherId publisher, std::string group,
              std::function<void()> stir)
      : intake_(intake),
        lanes_(lanes),
        publisher_(publisher),
        topic_("$dead/" + std::move(group)),
        state_(std::make_shared<State>(State{std::move(stir)})) {}

  /// Whether the topic is that of one of these letters.
  [[nodiscard]] bool has_topic(std::string_view topic) const;
  void add(queues::JobId job, protocol::MessageView message, std::string_view cause,
           std::uint32_t tries);
  /// The jobs whose letters have been stored since the last call.
  std::vector<queues::JobId> take_stored() { return std::exchange(state_->stored, {}); }
  /// Why the last batch was refused, if it was.
  [[nodiscard]] const std::string& refusal() const { return state_->refusal; }

  /// Returns when to call again.
  Instant advance(Now now);

 private:
  struct Letter {
    queues::JobId job;
    Bytes record;
  };
  /// The intake may answer after this has been destroyed.
  struct State {
    std::function<void()> stir;
    std::deque<Letter> letters{};
    std::vector<queues::JobId> stored{};
    bool publishing = false;
    std::string refusal{};
  };

  Intake& intake_;
  qos::LaneTable& lanes_;
  PublisherId publisher_;
  std::string topic_;
  std::shared_ptr<State> state_;
  std::uint64_t published_ = 0;
  Instant retry_at_;
};

}  // namespace plait::broker::queue
