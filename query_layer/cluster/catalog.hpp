// The named queries of the whole overlay, as the registry holds them.
#pragma once

#include "overlay/overlay.hpp"
#include "qos/control/assignment.hpp"
#include "query_layer/operators/operator.hpp"

namespace plait::query_layer {

/// The limit for one broker, and also for the named queries of a whole overlay.
inline constexpr std::size_t max_queries = 4096;
inline constexpr std::string_view query_prefix = "query/";
/// At an edge, a query of the core has this before its name, and this user. No client can give
/// either.
inline constexpr std::string_view guest_prefix = "core:";
inline constexpr std::string_view guest_user = "$core";

struct Definition {
  /// Random, to tell it from an earlier query of its name.
  std::uint64_t id = 0;
  std::string sql;
  /// The patterns that it reads.
  std::vector<std::string> sources;
  std::string into;
  TimeOptions time;
  /// The broker on which the user asked for it to start, if any.
  std::string on;
  std::string user;
  /// The broker at which the user showed a password, if it did.
  std::string password_at;
  /// The text of a position, or empty for a query that started at the present.
  std::string from{};
  /// The edge that runs it, if it is the core's. It has no assignment in the core then.
  std::string edge{};
  /// It has run at that edge, so a start without its state is a restart.
  bool begun = false;
  /// Set by the catalog.
  std::string name{};

  [[nodiscard]] std::string encode() const;
  /// Nothing if this release cannot read it.
  static std::optional<Definition> decode(const std::string& encoded);
  [[nodiscard]] std::string rejects_topic() const;
  /// The assignment that is handed over to make its first.
  [[nodiscard]] qos::Assignment before_its_first() const;
};

/// Throws InputError unless it is 1 to 128 letters, digits, '-', '_' and '.'.
void check_query_name(std::string_view name);

class Catalog {
 public:
  using Definitions = std::map<std::string, Definition, std::less<>>;

  explicit Catalog(overlay::Overlay& overlay) : overlay_(overlay) {}

  const Definitions& all();
  /// Null if there is none. Valid until the next change.
  const Definition* find(std::string_view name);
  /// The names whose definitions have come, gone or changed since the last call.
  std::set<std::string> take_changed();

  /// Throws InputError, which may be a Refusal.
  void add(const std::string& name, const Definition& definition, WallTime now);
  /// For one that is there under its name. Throws InputError if the registry is full.
  void update(const Definition& definition, WallTime now);
  void erase(const std::string& name, WallTime now);

  /// At an edge: these are the rejects of one of its own queries, whose topic may be a guest's too.
  bool is_private(const protocol::Batch& batch);
  /// Whether some query reads this one's results.
  bool is_read(const Definition& definition);
  /// The queries through which its results would come back to it, in that order. Empty if none.
  std::vector<std::string> loop_through(const Definition& definition);

 private:
  void follow_registry();

  overlay::Overlay& overlay_;
  Definitions definitions_;
  std::set<std::string> changed_;
};

}  // namespace plait::query_layer
