// Hot-flow offload, behind the few calls that the node makes. Ten times a second it measures the
// broker, announces its headroom, and under lasting overload moves the hottest flows away. Once a
// second it sends back what has room at home again.
#pragma once

#include <boost/json/object.hpp>

#include "broker/clients/session.hpp"
#include "protocol/frame.hpp"

namespace plait::broker {
struct Layers;
}

namespace plait::broker::offload {

struct Parts;

class Offload {
 public:
  /// It uses every other layer, so it comes last.
  explicit Offload(Layers& layers);
  ~Offload();
  Offload(const Offload&) = delete;
  Offload& operator=(const Offload&) = delete;

  /// Each returns false, having done nothing, unless the frame is for offload. Throws WireError.
  bool handle_frame(Session& session, const wire::ContentUnion& content, Instant now);
  bool handle_note(const wire::RoutedT& routed, Instant now);
  /// Call after each link-state record, before any further message is delivered.
  void handle_link_state(Instant now);
  /// The loop's last turn took that long.
  void handle_turn(Duration took);
  void count_system_call() { ++tally_.system_calls; }
  void count_task(Duration took) { tally_.tasks += took; }
  /// The addresses or the rules have changed.
  void handle_settings(Instant now);

  /// The answers to those requests, as JSON. The first throws Refusal.
  std::string drain(bool undo, Now now);
  boost::json::object flows(Instant now);
  [[nodiscard]] bool drained() const;

  /// Call in every turn, after messages are handed out and before letters are sent.
  void advance(Now now);
  [[nodiscard]] Instant next_deadline() const;

 private:
  struct Tally {
    Duration busy{};
    /// Of the turns' lengths in seconds.
    double squares = 0;
    std::size_t system_calls = 0;
    Duration tasks{};
  };

  void take_letters(Instant now);
  void measure(Now clocks);
  void announce(Instant now);
  void review(Now now);

  Layers& layers_;
  std::unique_ptr<Parts> parts_;
  Tally tally_;
  Instant measured_at_;
  Instant announced_at_;
  Instant review_at_;
};

}  // namespace plait::broker::offload
