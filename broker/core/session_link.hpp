// A pointer to a session that becomes null when the session ends. All links to one session read one
// cell, so ending it takes no longer for a million subscriptions than for one.
#pragma once

namespace plait::broker {

struct Session;

class SessionLink {
 public:
  SessionLink() = default;
  /// The cell has to outlive the link.
  explicit SessionLink(Session* const& cell) : cell_(&cell) {}

  operator Session*() const { return *cell_; }  // NOLINT(google-explicit-constructor)
  Session* operator->() const { return *cell_; }

 private:
  static constexpr Session* nobody = nullptr;

  Session* const* cell_ = &nobody;
};

}  // namespace plait::broker
