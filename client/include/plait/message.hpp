// A received message and its attributes. A Message shares the buffer that it arrived in: copying
// one allocates nothing, and every view that it gives stays valid for as long as it or a copy
// lives.
#pragma once

#include <chrono>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>

namespace plait {

namespace client {
struct Delivery;
class MessageCursor;
}  // namespace client

/// Null, a boolean, an integer, a real number or UTF-8 text.
using AttributeValue = std::variant<std::monostate, bool, std::int64_t, double, std::string_view>;

struct Attribute {
  std::string_view name;
  AttributeValue value;
};

/// The attributes to publish, borrowed for one call: `{{"altitude", 2900}, {"callsign", "DLH4"}}`,
/// or an array, vector or span of Attribute.
class AttributeList : public std::span<const Attribute> {
 public:
  using span::span;
  AttributeList(std::initializer_list<Attribute> list) : span(list.begin(), list.size()) {}
};

/// The attributes of a received message, in the order in which they were published.
class AttributeRange {
 public:
  class Iterator {
   public:
    using value_type = Attribute;
    using difference_type = std::ptrdiff_t;

    const Attribute& operator*() const { return current_; }
    const Attribute* operator->() const { return &current_; }
    Iterator& operator++();
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t /*end*/) const { return done_; }

   private:
    friend AttributeRange;
    std::string_view rest_;
    Attribute current_;
    bool done_ = false;
  };

  [[nodiscard]] Iterator begin() const;
  [[nodiscard]] std::default_sentinel_t end() const { return {}; }
  [[nodiscard]] bool empty() const { return encoded_.empty(); }

 private:
  friend class Message;
  explicit AttributeRange(std::string_view encoded) : encoded_(encoded) {}

  std::string_view encoded_;
};

/// Which client published a message, and its number there. A retried publish keeps it.
struct PublishId {
  std::uint64_t publisher = 0;
  std::uint64_t sequence = 0;

  auto operator<=>(const PublishId&) const = default;
};

/// Which incarnation of which broker first took a message, and its number there.
struct OriginId {
  std::uint64_t broker = 0;
  std::uint64_t incarnation = 0;
  std::uint64_t offset = 0;

  auto operator<=>(const OriginId&) const = default;
};

class Message {
 public:
  [[nodiscard]] std::string_view topic() const { return topic_; }
  [[nodiscard]] std::string_view payload() const { return payload_; }
  [[nodiscard]] AttributeRange attributes() const { return AttributeRange(attributes_); }
  /// The last attribute of that name, which is the one that filters see.
  [[nodiscard]] std::optional<AttributeValue> attribute(std::string_view name) const;

  /// Whether it is its topic's retained message, published before the subscription began.
  [[nodiscard]] bool retained() const;
  /// These are as the publisher gave them in PublishOptions, or as MQTT properties.
  [[nodiscard]] std::optional<std::string_view> content_type() const;
  [[nodiscard]] std::optional<std::string_view> response_topic() const;
  [[nodiscard]] std::optional<std::string_view> correlation_data() const;
  [[nodiscard]] std::optional<std::chrono::seconds> expiry() const;
  [[nodiscard]] bool payload_is_utf8() const;
  [[nodiscard]] std::optional<std::string_view> id() const;

  /// For a job of a work queue, the number of this try, from 1. For any other message it is 0, and
  /// the three calls below do nothing. They do not wait, and the first ack() or refuse() counts.
  [[nodiscard]] std::uint32_t tries() const;
  /// The job is done.
  void ack() const;
  /// The job is tried again later, or after its last try goes to the dead letters with `reason`.
  void refuse(std::string_view reason = {}) const;
  /// The job has that long from now, or with zero its topic's `ack_timeout`.
  void extend(std::chrono::nanoseconds time = {}) const;

  /// The name of the broker that it was published at.
  [[nodiscard]] std::string_view origin() const;
  /// The brokers that it passed, from the origin to this client's.
  [[nodiscard]] std::span<const std::string> path() const;
  /// From the origin taking it to the last broker sending it. It needs no synchronised clocks.
  [[nodiscard]] std::chrono::nanoseconds latency() const;
  /// When the origin took it, by the origin's clock.
  [[nodiscard]] std::chrono::sys_time<std::chrono::nanoseconds> time() const;

  [[nodiscard]] PublishId publish_id() const;
  [[nodiscard]] OriginId origin_id() const;

 private:
  friend client::MessageCursor;
  Message() = default;

  std::shared_ptr<const client::Delivery> delivery_;
  std::size_t index_ = 0;
  std::string_view topic_;
  std::string_view attributes_;
  std::string_view payload_;
  std::string_view properties_;
};

}  // namespace plait
