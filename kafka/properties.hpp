// librdkafka's settings: those that the user passes through, and those on which the bridge's
// promises rest.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include <librdkafka/rdkafka.h>

namespace plait::kafka {

template <auto destroy>
struct Destroy {
  void operator()(auto* object) const { destroy(object); }
};
/// An object of librdkafka's.
template <class Object, auto destroy>
using Owned = std::unique_ptr<Object, Destroy<destroy>>;

using Conf = Owned<rd_kafka_conf_t, rd_kafka_conf_destroy>;

class Properties {
 public:
  /// Throws InputError if librdkafka refuses it, or it would break a promise.
  void add(const std::string& name, const std::string& value);

  /// Empty if there are none.
  [[nodiscard]] std::string servers() const;
  /// For a consumer in that group or, with none, for a producer.
  [[nodiscard]] Conf conf(const std::string& group) const;
  /// Some of librdkafka's messages quote a setting.
  [[nodiscard]] std::string without_secrets(std::string text) const;

 private:
  std::map<std::string, std::string> values_;
};

}  // namespace plait::kafka
