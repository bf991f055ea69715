// The five brokers, and which of them was killed lately: nothing else excuses a loss.
#pragma once

#include <map>
#include <mutex>

#include <plait/client.hpp>

#include "lab/cluster.hpp"
#include "ledger.hpp"

namespace plait::soak {

/// Never killed, so that their memory and descriptors tell of the whole run.
inline constexpr std::array<std::string_view, 2> spared_sites{"uk", "us"};
inline constexpr std::array<std::string_view, 3> mortal_sites{"france", "israel", "india"};

inline constexpr Duration timely_budget = 400ms;

class Sites : public lab::Cluster {
 public:
  /// Returns once they have linked up. With a folder, each broker's log is a file there.
  Sites(const std::filesystem::path& executable, const std::filesystem::path& logs);

  void kill(std::string_view site);
  /// The overlay has got over every kill so far, so those will soon excuse nothing.
  void recovered();
  /// The time of each site's kill, while it still counts.
  [[nodiscard]] std::map<std::string, Instant> recent_kills() const;
  /// Every subscriber hears of a kill, whether or not it had messages from that broker.
  [[nodiscard]] bool kill_explains(const Gap& gap) const;

  Ledger ledger;

 private:
  struct Kill {
    Instant time;
    Instant counts_until = never;
  };

  mutable std::mutex mutex_;
  std::map<std::string, Kill> kills_;
};

enum class Roaming : bool { no, yes };

/// An SDK client that knows where it has been.
class Station {
 public:
  Station(Sites& sites, std::string_view home, Roaming roaming = Roaming::no);

  [[nodiscard]] Client& client() { return client_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  /// Whether it was at a broker when that was killed, lately.
  [[nodiscard]] bool is_shaken() const;
  [[nodiscard]] int handovers() const { return handovers_; }

 private:
  void note(const ConnectionEvent& event);

  Sites& sites_;
  std::string name_;
  mutable std::mutex mutex_;
  /// When it left each broker; `never` for the last that it reached.
  std::map<std::string, Instant> left_;
  std::atomic<int> handovers_ = 0;
  Client client_;
};

}  // namespace plait::soak
