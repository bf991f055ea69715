// Overloads simulated brokers and links, and counts the deliveries that keep a budget of 50 ms.
#pragma once

#include <boost/json/object.hpp>

#include "qos/options.hpp"

namespace plait::experiments {

/// How a site of three equal brokers serves 100 subscribers of 2,000 Zipf flows.
enum class Layout : std::uint8_t {
  /// All are at one broker, which has offload off.
  alone,
  /// All are at one broker, which sheds load and moves nobody.
  shedding,
  /// A third are at each broker. Each sheds load, and moves nobody.
  by_hand,
  /// All start at one broker, and the other two are standbys.
  offload
};

/// Rates are messages a second. Slowness multiplies the time that a broker's work takes.
struct Overload {
  struct Phase {
    double rate;
    /// Of the first broker.
    int slowness;
  };

  Phase calm;
  Phase strained;
  Duration length;
  float threshold = qos::FlowCache::default_threshold;
};

/// The figures are of the strained phase. The other brokers keep the calm one's speed.
boost::json::object overload_a_site(std::uint64_t seed, Layout layout, const Overload& overload);
/// The highest rate, to within 2%, at which one broker delivers 99% on time.
double find_capacity(std::uint64_t seed, int slowness);

/// Three lanes ask for 130% of the direct link. The way round is as wide, and 10 ms longer.
boost::json::object overload_a_link(std::uint64_t seed, bool offload, Duration length);

}  // namespace plait::experiments
