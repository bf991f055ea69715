// Stands between an edge's members of work queues and the queues' owners. The edge times the jobs
// and sizes the windows, as any member's broker does. The hub checks its rights, finds each queue,
// and tells the edge to enrol again when that is served elsewhere.
#pragma once

#include "broker/core/queues/members.hpp"
#include "broker/edge/hub/edge_link.hpp"

namespace plait::broker::edge {

class MemberProxy {
 public:
  MemberProxy(EdgeLink& link, const Session& session, queues::Members& members,
              qos::ControlStream& stream)
      : link_(link), session_(session), members_(members), stream_(stream) {}
  MemberProxy(const MemberProxy&) = delete;
  MemberProxy& operator=(const MemberProxy&) = delete;
  ~MemberProxy() { clear(); }

  /// The body of a QueueMessage. Throws WireError.
  void handle(ByteView packed, Now now);
  /// All members leave, and their jobs go to others.
  void clear();
  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const { return guests_.empty() ? never : review_at_; }

 private:
  struct Guest {
    /// As the edge names its member.
    control::AboutQueueT label;
    std::string pattern;
    queues::Members::Seat seat;
    queues::Members::Number number;
    bool overrun = false;
  };
  using Guests = std::map<std::uint64_t, Guest>;

  void enrol(control::AboutQueueT& about, Now now);
  void to_owner(const Guest& guest, control::QueueNewsUnion news);
  void to_edge(control::AboutQueueT about);
  void withdraw(const control::AboutQueueT& label, std::string refusal);
  Guests::iterator dismiss(Guests::iterator guest);

  EdgeLink& link_;
  const Session& session_;
  queues::Members& members_;
  qos::ControlStream& stream_;
  Guests guests_;
  Instant review_at_;
};

}  // namespace plait::broker::edge
