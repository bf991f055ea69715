#include "config/section.hpp"

#include <sstream>

#include <boost/algorithm/string/predicate.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <fmt/format.h>

#include "protocol/base/limits.hpp"
#include "protocol/base/text.hpp"
#include "protocol/base/units.hpp"

namespace plait::config {
namespace {

/// The parser recurses for each part of a dotted key, and sets no limit of its own.
constexpr std::ptrdiff_t max_dots = 10'000;

[[noreturn]] void refuse_at(const toml::source_region& place, std::string_view cause) {
  throw protocol::InputError(
      fmt::format("{}:{}: {}", place.path ? *place.path : "", place.begin.line, cause));
}

/// The commonest slips in TOML are a missing pair of quotes and another format's separator.
std::string_view syntax_advice(std::string_view text, std::size_t line_number) {
  if (!protocol::is_utf8(text)) return "; save the file as UTF-8";
  std::istringstream lines{std::string(text)};
  std::string line;
  for (std::size_t i = 0; i < line_number; ++i) std::getline(lines, line);
  const std::size_t start = line.find_first_not_of(" \t\r");
  if (start == std::string::npos || line[start] == '[') return "";
  if (line.find('=') != std::string::npos && line.find('"') != std::string::npos) return "";
  return R"(; a setting reads key = "value", with straight quotes round all but plain numbers)";
}

/// The parser's message quotes the offending text, so it is withheld near a password.
bool may_hold_secret(std::string_view text, std::size_t line_number) {
  std::istringstream lines{std::string(text)};
  std::string line;
  bool in_login = false;
  for (std::size_t i = 0; i < line_number && std::getline(lines, line); ++i) {
    if (boost::trim_left_copy(line).starts_with('['))
      in_login = boost::icontains(line, "user") || boost::icontains(line, "[kafka");
  }
  return in_login || boost::icontains(line, "pass") || boost::icontains(line, "secret");
}

std::string format_size(std::size_t size) {
  if (size % (1024 * MiB) == 0) return fmt::format("{}GiB", size / (1024 * MiB));
  if (size % MiB == 0) return fmt::format("{}MiB", size / MiB);
  return fmt::format("{}KiB", size / KiB);
}

}  // namespace

toml::table parse_toml(std::string_view text, std::string_view source) {
  const std::string name = protocol::printable(source);
  if (std::ranges::count(text, '.') > max_dots) {
    throw protocol::InputError(fmt::format("{}: over the limit of {} dots", name, max_dots));
  }
  try {
    return toml::parse(text, std::string_view(name));
  } catch (const toml::parse_error& error) {
    const std::size_t line = error.source().begin.line;
    const std::string cause = may_hold_secret(text, line)
                                  ? "this line is not valid TOML, or repeats a key"
                                  : protocol::printable(error.description());
    refuse_at(error.source(), fmt::format("{}{}", cause, syntax_advice(text, line)));
  }
}

Section::Section(const toml::table& table, Keys known, const Section* parent, std::string_view name)
    : table_(&table),
      known_(std::move(known)),
      prefix_(name.empty() ? "" : fmt::format("{}.", name)) {
  for (const auto& [key, value] : table) {
    if (std::ranges::count(known_, key.str()) > 0) continue;
    const bool misplaced = parent != nullptr && std::ranges::count(parent->known_, key.str()) > 0;
    refuse_at(key.source(), fmt::format("unknown key {}{}{}", protocol::quote(key.str()),
                                        name.empty() ? "" : fmt::format(" in [{}]", name),
                                        misplaced ? "; move it above the first table"
                                                  : protocol::suggestion(key.str(), known_)));
  }
}

std::optional<Section> Section::table(std::string_view key, const Keys& known) const {
  const toml::node* node = table_->get(key);
  if (node == nullptr) return std::nullopt;
  if (!node->is_table()) refuse(key, fmt::format("expected a table; start it with [{}]", key));
  return Section(*node->as_table(), known, this, key);
}

std::vector<Section> Section::list(std::string_view key, const Keys& known,
                                   std::size_t most) const {
  std::vector<Section> sections;
  if (!has(key)) return sections;
  const toml::array* array = table_->get_as<toml::array>(key);
  if (array == nullptr || (!array->empty() && !array->is_array_of_tables())) {
    refuse(key, fmt::format("expected a list of tables; start each with [[{}]]", key));
  }
  if (array->size() > most) refuse(key, fmt::format("there are over {} of them", most));
  for (const toml::node& item : *array) {
    sections.push_back(Section(*item.as_table(), known, this, key));
  }
  return sections;
}

void Section::require(std::string_view key) const {
  if (!has(key)) refuse(key, fmt::format(R"(missing; add {} = "...")", key));
}

bool Section::read_flag(std::string_view key, bool& value) const {
  if (!has(key)) return false;
  const auto* flag = table_->get_as<bool>(key);
  if (flag == nullptr) refuse(key, "expected true or false, without quotes");
  value = flag->get();
  return true;
}

bool Section::read_count(std::string_view key, std::size_t& value, std::size_t least,
                         std::size_t most) const {
  if (!has(key)) return false;
  const auto* number = table_->get_as<std::int64_t>(key);
  // A negative number converts to one above every range.
  if (number != nullptr) value = static_cast<std::size_t>(number->get());
  if (number == nullptr || value < least || value > most) {
    refuse(key, fmt::format("expected a whole number from {} to {}, without quotes", least, most));
  }
  return true;
}

bool Section::read_number(std::string_view key, double& value, double least, double most) const {
  if (!has(key)) return false;
  const toml::node& node = *table_->get(key);
  value = node.value_or(0.0);
  if (!node.is_number() || std::isnan(value) || value < least || value > most)
    refuse(key, fmt::format("expected a number from {} to {}, without quotes", least, most));
  return true;
}

bool Section::read_size(std::string_view key, std::size_t& value, std::size_t least,
                        std::size_t most) const {
  if (const auto* bytes = table_->get_as<std::int64_t>(key)) {
    value = static_cast<std::size_t>(bytes->get());
  } else if (!read(key, value, protocol::parse_size)) {
    return false;
  }
  if (value < least || value > most) {
    refuse(key,
           fmt::format("expected a size from {} to {}", format_size(least), format_size(most)));
  }
  return true;
}

bool Section::read_duration(std::string_view key, Duration& value, Duration least,
                            Duration most) const {
  if (!has(key)) return false;
  if (const toml::node& node = *table_->get(key); node.is_number()) {
    if (node.value<double>() != 0.0) refuse(key, R"(a duration needs a unit, like "50ms" or "4s")");
    value = 0s;
  } else {
    read(key, value, protocol::parse_duration);
  }
  if (value < least || value > most) {
    refuse(key, fmt::format("expected a duration from {} to {}", protocol::format_duration(least),
                            protocol::format_duration(most)));
  }
  return true;
}

void Section::refuse(std::string_view key, std::string_view cause) const {
  refuse_at(has(key) ? table_->get(key)->source() : table_->source(),
            fmt::format("{}{}: {}", prefix_, key, cause));
}

std::string Section::text_of(std::string_view key) const {
  const auto* text = table_->get_as<std::string>(key);
  if (text == nullptr) refuse(key, "expected text in double quotes");
  return text->get();
}

std::vector<std::string> Section::texts_of(std::string_view key) const {
  const toml::array* array = table_->get_as<toml::array>(key);
  if (array == nullptr) return {text_of(key)};
  std::vector<std::string> texts;
  for (const toml::node& item : *array) {
    if (!item.is_string()) refuse(key, R"(expected a list of texts, like ["a", "b"])");
    texts.push_back(item.as_string()->get());
  }
  return texts;
}

void Distinct::add(const Section& section, const std::string& value) {
  if (const auto [first, fresh] = lines_.emplace(value, section.line()); !fresh) {
    section.refuse(key_, fmt::format("{} is already in the table at line {}; keep one of the two",
                                     protocol::quote(value), first->second));
  }
}

}  // namespace plait::config
