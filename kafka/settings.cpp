#include "kafka/settings.hpp"

#include <fmt/format.h>

#include "config/read_file.hpp"
#include "config/section.hpp"
#include "kafka/record.hpp"
#include "protocol/base/address.hpp"
#include "protocol/base/choice.hpp"
#include "protocol/base/text.hpp"
#include "protocol/position.hpp"
#include "protocol/topic.hpp"

namespace plait::kafka {
namespace {

using config::Section;
using protocol::InputError;
using protocol::TopicTemplate;
using Path = std::filesystem::path;

constexpr std::size_t max_settings_size = 1 * MiB;
constexpr std::size_t max_routes = 1000;
constexpr std::size_t max_password_size = 1024;

std::string some_text(std::string_view text) {
  if (text.empty()) throw InputError("it is empty");
  return std::string(text);
}

/// It has no dot, so that two of them join into a name that no other two give.
std::string parse_name(std::string_view text) {
  if (text.empty() || text.size() > protocol::max_name_size ||
      !std::ranges::all_of(text, [](char c) { return c != '.' && fits_kafka_topic(c); })) {
    throw InputError(fmt::format("use 1 to {} letters, digits, '-' or '_', not {}",
                                 protocol::max_name_size, protocol::quote(text)));
  }
  return std::string(text);
}

std::string parse_broker(std::string_view text) {
  if (text.find('@') != std::string_view::npos)
    throw InputError("an address holds no login; use user and password");
  if (text.find(',') != std::string_view::npos)
    throw InputError(R"(write several as a list, like ["a:7400", "b:7400"])");
  const auto address = protocol::Address::parse(text);
  if (address.port == 0) throw InputError("port 0 cannot be dialled");
  return address.to_string();
}

std::string parse_pattern(std::string_view text) {
  protocol::check_pattern(text);
  return std::string(text);
}

std::string parse_kafka_topic(std::string_view text) {
  check_kafka_topic(text);
  return std::string(text);
}

TopicTemplate parse_template(std::string_view text) {
  return TopicTemplate(text);
}

TopicTemplate parse_kafka_template(std::string_view text) {
  TopicTemplate into(text);
  check_kafka_topic(into.join(std::vector<std::string>(into.names().size(), "x")));
  return into;
}

TopicTemplate parse_plait_template(std::string_view text) {
  if (text.starts_with('$')) throw InputError("topics that start with '$' are the brokers' own");
  return TopicTemplate(text);
}

std::string parse_outward_start(std::string_view text) {
  if (text == "now") return "";
  std::ignore = protocol::Position::parse(some_text(text));
  return std::string(text);
}

bool parse_inward_start(std::string_view text) {
  constexpr auto names = std::to_array<std::string_view>({"earliest", "now"});
  return protocol::parse_choice<bool>("start", names, text);
}

std::string file_in(const Path& folder, std::string_view name) {
  // Errors about a file show its name.
  if (name.empty() || name.find("-----") != std::string_view::npos)
    throw InputError("expected the name of a file");
  return folder / name;
}

void read_plait(const Section& top, const Path& folder, ClientOptions& options) {
  const auto table = top.table(
      "plait", {"brokers", "user", "password", "password_file", "tls", "ca", "cert", "key", "crl"});
  if (!table) return;
  if (table->has("brokers")) options.brokers.clear();
  table->read_list("brokers", options.brokers, parse_broker);
  if (options.brokers.empty()) table->refuse("brokers", "the list is empty");

  table->read("user", options.user, some_text);
  if (table->read("password", options.password, some_text) && table->has("password_file"))
    table->refuse("password_file", "it does not go with password");
  table->read("password_file", options.password, [&](std::string_view name) {
    const std::string text = config::read_file(file_in(folder, name), max_password_size + 1);
    return some_text(text.substr(0, text.find_first_of("\r\n")));
  });
  if (!options.password.empty()) table->require("user");

  TlsOptions tls;
  bool has_files = false;
  for (const auto& [key, file] :
       {std::pair("ca", &tls.ca), {"cert", &tls.cert}, {"key", &tls.key}, {"crl", &tls.crl}}) {
    has_files |= table->read(key, *file, std::bind_front(file_in, folder));
  }
  bool encrypts = has_files;
  table->read_flag("tls", encrypts);
  if (has_files && !encrypts) table->refuse("tls", "it is false, yet files for TLS are named");
  if (encrypts) options.tls = std::move(tls);
}

/// A list is librdkafka's text with commas.
std::string property_text(const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* flag = node.as_boolean()) return fmt::to_string(flag->get());
  if (const auto* number = node.as_integer()) return fmt::to_string(number->get());
  if (const auto* number = node.as_floating_point()) return fmt::to_string(number->get());
  if (!node.is_array()) throw InputError("expected text, a number, true or false");
  std::string list;
  for (const toml::node& item : *node.as_array())
    list += (list.empty() ? "" : ",") + property_text(item);
  return list;
}

/// To TOML, a name with dots and no quotes is tables within tables.
void read_properties(const toml::table& table, const std::string& prefix, const Path& file,
                     Properties& properties) {
  constexpr std::size_t longest_name = 100;
  for (const auto& [key, node] : table) {
    const std::string name = prefix + std::string(key.str());
    if (node.is_table() && name.size() < longest_name) {
      read_properties(*node.as_table(), name + '.', file, properties);
      continue;
    }
    try {
      const std::string value = property_text(node);
      const bool is_file = name.ends_with(".location") && value != "probe";
      properties.add(name, is_file ? file_in(file.parent_path(), value) : value);
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}:{}: kafka.{}: {}", file.string(), node.source().begin.line,
                                   name, error.what()));
    }
  }
}

void read_kafka(const Section& top, const toml::table& document, const Path& file,
                Properties& properties) {
  if (const auto* table = document.get_as<toml::table>("kafka"))
    read_properties(*table, "", file, properties);
  if (properties.servers().empty())
    top.refuse("kafka", R"(it needs a table [kafka] with bootstrap.servers = "HOST:PORT")");
}

/// The keys that both kinds of route have.
void read_route(const Section& entry, config::Distinct& names, auto& route) {
  entry.require("name");
  entry.read("name", route.name, parse_name);
  names.add(entry, route.name);
  entry.read("where", route.filter, protocol::Filter::compile);
  if (std::vector<HeaderMap::Rule> rules; entry.read_list("headers", rules, HeaderMap::parse_rule))
    route.headers = HeaderMap(std::move(rules));
}

void read_outward(const Section& top, Settings& settings) {
  config::Distinct names("name");
  const Section::Keys keys{"name", "pattern", "where", "into", "key", "headers", "from", "durable"};
  for (const Section& entry : top.list("to_kafka", keys, max_routes)) {
    OutwardRoute& route = settings.outward.emplace_back();
    read_route(entry, names, route);
    entry.require("pattern");
    entry.read("pattern", route.pattern, parse_pattern);
    entry.require("into");
    entry.read("into", route.into, parse_kafka_template);
    entry.read("key", route.key, parse_template);
    entry.read("from", route.from, parse_outward_start);
    entry.read_flag("durable", route.durable);
  }
}

void read_inward(const Section& top, Settings& settings) {
  config::Distinct names("name");
  config::Distinct groups("group");
  const Section::Keys keys{"name",    "topics", "where", "into",
                           "headers", "from",   "group", "ordered"};
  for (const Section& entry : top.list("from_kafka", keys, max_routes)) {
    InwardRoute& route = settings.inward.emplace_back();
    read_route(entry, names, route);
    entry.read_list("topics", route.topics, parse_kafka_topic);
    if (route.topics.empty()) entry.refuse("topics", R"(name some, like ["orders"])");
    std::ranges::sort(route.topics);
    if (std::ranges::adjacent_find(route.topics) != route.topics.end())
      entry.refuse("topics", "one is named twice");
    entry.read("into", route.into, parse_plait_template);
    entry.read("from", route.from_now, parse_inward_start);
    entry.read_flag("ordered", route.ordered);
    route.group = fmt::format("plait-kafka.{}.{}", settings.name, route.name);
    entry.read("group", route.group, some_text);
    groups.add(entry, route.group);
  }
}

}  // namespace

Settings load_settings(const Path& file) {
  const std::string text = config::read_file(file, max_settings_size + 1);
  if (text.size() > max_settings_size) {
    throw InputError(fmt::format("{}: over the limit of {} MiB for a settings file", file.string(),
                                 max_settings_size / MiB));
  }
  const toml::table document = config::parse_toml(text, file.string());
  const Section top(document, {"name", "plait", "kafka", "to_kafka", "from_kafka"});
  Settings settings;
  top.require("name");
  top.read("name", settings.name, parse_name);
  read_plait(top, file.parent_path(), settings.plait);
  read_kafka(top, document, file, settings.kafka);
  read_outward(top, settings);
  read_inward(top, settings);
  if (settings.outward.empty() && settings.inward.empty())
    top.refuse("to_kafka", "there is no route; add a [[to_kafka]] or a [[from_kafka]]");
  return settings;
}

}  // namespace plait::kafka
