// Cuts JSON text into records as it comes, with Boost.JSON's event parser. An object is a record,
// and so is each element of an array that starts with an object. Any other array is one record.
// A record is written on one line, without comments and trailing commas, and with its numbers as
// they were spelled.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace plait::records {

inline constexpr std::size_t max_json_depth = 1024;

class JsonSplitter {
 public:
  struct Record {
    /// Where it starts.
    std::size_t line = 0;
    std::string json;
  };

  JsonSplitter();
  JsonSplitter(JsonSplitter&& other) noexcept;
  JsonSplitter& operator=(JsonSplitter&& other) noexcept;
  ~JsonSplitter();

  /// The text is from that line, and may end anywhere. It is ignored after a fault.
  void add(std::size_t line, std::string_view text);
  /// Gives the records that are whole, also those before a fault.
  std::optional<Record> take();

  /// Whether a value or a comment has begun and not ended, and on which line.
  [[nodiscard]] bool open() const;
  [[nodiscard]] std::size_t opened_on() const;
  /// Why the text is not JSON, without a line. It is empty as long as the text is.
  [[nodiscard]] const std::string& fault() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace plait::records
