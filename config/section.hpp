// One TOML table of a settings file, read by key. Every refusal is an InputError that names the
// file, the line and the key. A section borrows from its table.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <toml++/toml.h>

#include "protocol/errors.hpp"
#include "protocol/time.hpp"

namespace plait::config {

toml::table parse_toml(std::string_view text, std::string_view source);

class Section {
 public:
  using Keys = std::vector<std::string_view>;

  /// Refuses any key but `known`.
  Section(const toml::table& table, Keys known) : Section(table, std::move(known), nullptr, {}) {}

  /// [key]
  [[nodiscard]] std::optional<Section> table(std::string_view key, const Keys& known) const;
  /// Each [[key]].
  [[nodiscard]] std::vector<Section> list(std::string_view key, const Keys& known,
                                          std::size_t most) const;

  [[nodiscard]] bool has(std::string_view key) const { return table_->contains(key); }
  void require(std::string_view key) const;

  // Each `read` leaves `value` alone, and returns false, if the key is absent.

  /// For text. An InputError from `parse` is given the place.
  template <class Value, class Parse>
  bool read(std::string_view key, Value& value, Parse parse) const {
    if (!has(key)) return false;
    const std::string text = text_of(key);
    try {
      value = parse(text);
    } catch (const protocol::InputError& error) {
      refuse(key, error.what());
    }
    return true;
  }
  bool read_count(std::string_view key, std::size_t& value, std::size_t least,
                  std::size_t most) const;
  bool read_size(std::string_view key, std::size_t& value, std::size_t least,
                 std::size_t most) const;
  bool read_duration(std::string_view key, Duration& value, Duration least, Duration most) const;

  /// At the key's line, or at the table's if the key is absent.
  [[noreturn]] void refuse(std::string_view key, std::string_view cause) const;
  [[nodiscard]] std::size_t line() const { return table_->source().begin.line; }

 private:
  Section(const toml::table& table, Keys known, const Section* parent, std::string_view name);
  [[nodiscard]] std::string text_of(std::string_view key) const;

  const toml::table* table_;
  Keys known_;
  /// The table's name and a dot, or nothing at the top level.
  std::string prefix_;
};

}  // namespace plait::config
